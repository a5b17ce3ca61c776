# frozen_string_literal: true

# The extension is not always beside this file, so the load path has to find it.
require "sbloomfilter/sbloomfilter"

require_relative "sbloomfilter/version"
require_relative "sbloomfilter/errors"
require_relative "sbloomfilter/bloom_filter"
require_relative "sbloomfilter/scalable"
require_relative "sbloomfilter/counting"
require_relative "sbloomfilter/expiring"

BloomFilter.autoload :Redis, File.expand_path("sbloomfilter/redis", __dir__)
