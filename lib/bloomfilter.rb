# frozen_string_literal: true

# Bundler.require loads a gem by its own name.
require_relative "sbloomfilter"
