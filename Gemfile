# frozen_string_literal: true

source "https://rubygems.org"

gemspec

# bin/setup installs these from Debian. This file is for other systems.
gem "connection_pool"
gem "rake"
gem "rbs"
gem "redis"
gem "rspec", "~> 3.12"
gem "rubocop", "~> 1.39.0"
gem "sqlite3"
