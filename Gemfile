# frozen_string_literal: true

gemspec

# bin/setup installs these from Debian, so there is no source: run `bundle install --local`.
gem "activesupport"
gem "connection_pool"
gem "rake"
gem "rbs"
gem "redis"
gem "redis-namespace"
gem "rspec", "~> 3.12"
gem "rubocop", "~> 1.39.0"
gem "sidekiq", "< 7"
gem "sqlite3"
