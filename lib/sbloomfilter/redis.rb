# frozen_string_literal: true

# The files below define the class that this one is autoloaded for.
require_relative "redis/kinds"
