# frozen_string_literal: true

require_relative "sbloomfilter/base/name_clash"

# A native gem has a folder for each Ruby. An extension built from source is somewhere on the load path.
prebuilt = File.expand_path("sbloomfilter/#{RUBY_VERSION[/\d+\.\d+/]}", __dir__)
require File.directory?(prebuilt) ? "#{prebuilt}/sbloomfilter" : "sbloomfilter/sbloomfilter"

require_relative "sbloomfilter/version"
require_relative "sbloomfilter/lines/distinct_lines"
require_relative "sbloomfilter/filter/bloom_filter"
require_relative "sbloomfilter/filter/coder"
require_relative "sbloomfilter/file/saving"
require_relative "sbloomfilter/file/sharing"

%w[scalable counting expiring static].each { |kind| require_relative "sbloomfilter/kinds/#{kind}" }

BloomFilter.autoload :Redis, File.expand_path("sbloomfilter/redis", __dir__)
