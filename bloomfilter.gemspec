# frozen_string_literal: true

Gem::Specification.new do |spec|
  spec.name = "bloomfilter"
  # Bundler loads each copy of this file, so requiring the constant would define it twice.
  spec.version = File.read("#{__dir__}/lib/sbloomfilter/version.rb")[/VERSION = "(.+)"/, 1]
  spec.authors = ["The sbloomfilter authors"]
  spec.license = "MIT"
  spec.summary = "Fast Bloom filters with a Rust core and an API like Set's"
  spec.description = "Fixed, scalable, counting and expiring Bloom filters in memory, in a shared file or in Redis, " \
                     "static filters for lists, and a command that deduplicates text, CSV and JSON Lines. " \
                     "Replaces the 2007 sbloomfilter extension."
  spec.required_ruby_version = ">= 3.1"
  spec.metadata["rubygems_mfa_required"] = "true"

  spec.files = Dir.glob(
    %w[
      lib/**/*.{rb,lua} sig/**/*.rbs exe/* README.md CHANGELOG.md LICENSE docs/**/*.{md,svg} examples/*
      Cargo.toml Cargo.lock ext/*/Cargo.toml ext/*/src/**/*.rs ext/sbloomfilter/extconf.rb ext/sbloomfilter/include/*.h
    ],
    base: __dir__
  )
  spec.bindir = "exe"
  spec.executables = ["sbloomfilter"]
  spec.extensions = ["ext/sbloomfilter/extconf.rb"]
end
