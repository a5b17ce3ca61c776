# frozen_string_literal: true

require_relative "../filter/opening"
require_relative "paths"

class BloomFilter
  # An Opening for a file.
  class FileOpening < Opening
    # The block gets a kind, and returns an object with no filter in it yet.
    def initialize(path, request, readonly:, verify:, &blank)
      raise ArgumentError, "populate: cannot be mixed with readonly: true" if readonly && request.populate

      super(request, &nil)
      @path = path
      @readonly = readonly
      @verify = verify
      @blank = blank
    end

    def call
      # This raises if the file is one that this thread is filling.
      @target = Paths.resolve(@path) unless @readonly && File.exist?(@path)
      @readonly ? attach : super
    end

    private

    def attach
      return if !@readonly && @request.config && !File.exist?(@target)

      Paths.naming(@path) do
        filter = Native.open_file(@path, !@readonly, @verify, &@blank)
        @request.check(config_of(filter))
        Native.verify(filter) if @verify && !@readonly && filter.class::KIND != :static
        filter
      end
    end

    def create = Paths.naming(@path) { Native.create_file(@target, @request.config) }

    def create_filled
      job = Native::Rebuild.new
      filter = @blank.call(@request.config.to_h[:kind])
      started = Paths.naming(@path) { job.start_missing([@target, @path], @request.config, filter) }
      return wait_for(@target) unless started
      return if File.exist?(@target)

      Reentry.holding(@target) { yield filter }
      filled = (filter if Paths.naming(@path) { job.finish_missing } && !filter.closed?)
    ensure
      Thread.handle_interrupt(Object => :never) { job&.stop(nil, filled ? nil : filter) }
    end

    def rebuild(filter) = Reentry.holding(@target) { super }

    def name = @path

    def config_of(filter) = Native.config(filter)

    def rebuild_under_way(_) = [:rebuild, @target]
  end
  private_constant :FileOpening
end
