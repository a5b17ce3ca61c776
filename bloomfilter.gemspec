# frozen_string_literal: true

require_relative "lib/sbloomfilter/version"

Gem::Specification.new do |spec|
  spec.name = "bloomfilter"
  spec.version = BloomFilter::VERSION
  spec.authors = ["The sbloomfilter authors"]
  spec.license = "MIT"
  spec.summary = "Fast Bloom filters with a Rust core and an API like Set's"
  spec.description = "Fixed, scalable, counting and expiring Bloom filters, kept in memory, in a file shared " \
                     "between processes, or in Redis. Replaces the 2007 sbloomfilter extension."
  spec.required_ruby_version = ">= 3.1"
  spec.metadata["rubygems_mfa_required"] = "true"

  spec.files = Dir.glob(
    %w[
      lib/**/*.{rb,lua} sig/**/*.rbs exe/* README.md CHANGELOG.md LICENSE
      Cargo.toml Cargo.lock ext/*/Cargo.toml ext/*/src/**/*.rs ext/sbloomfilter/extconf.rb ext/sbloomfilter/include/*.h
    ],
    base: __dir__
  )
  spec.bindir = "exe"
  spec.executables = ["sbloomfilter"]
  spec.extensions = ["ext/sbloomfilter/extconf.rb"]
end
