# frozen_string_literal: true

require_relative "../base/request"
require_relative "../filter/filling"
require_relative "paths"

class BloomFilter
  # One call of +open+: making the file if it is missing, mapping it, and holding it to the request.
  class Opening
    # How long to wait before the next look, while another process fills the filter.
    POLL = 0.02

    # The block gets a kind, and returns an object with no filter in it yet.
    def initialize(path, request, readonly:, verify:, &blank)
      raise ArgumentError, "populate: cannot be mixed with readonly: true" if readonly && request.populate

      @path = path
      @request = request
      @readonly = readonly
      @verify = verify
      @blank = blank
    end

    def call = @readonly ? read : write

    private

    def read
      # This raises if the missing file is one that this thread is filling.
      Paths.resolve(@path) unless File.exist?(@path)
      Paths.naming(@path) { attach }
    end

    def write
      target = Paths.resolve(@path)
      return if @request.config && !File.exist?(target) && create(target)

      filter = Paths.naming(@path) { attach }
      Paths.holding(target) { sleep POLL until strengthen(filter) } if shortfall(filter).any?
      filter.on_full = @request.on_full unless [nil, filter.on_full].include?(@request.on_full)
    end

    def attach
      filter = Native.open_file(@path, !@readonly, @verify, &@blank)
      @request.check(Native.config(filter))
      Native.verify(filter) if @verify && !@readonly
      filter
    end

    # Returns whether the last object from the block now holds the new file's filter.
    def create(target)
      unless @request.populate
        Paths.naming(@path) { Native.create_file(target, @request.config) }
        return false
      end
      Paths.holding(target) do
        until File.exist?(target)
          return true if populate(target)

          sleep POLL
        end
      end
    end

    def populate(target)
      job = Native::Rebuild.new
      fresh = @blank.call(@request.config.to_h[:kind])
      return false unless Paths.naming(@path) { job.start_missing([target, @path], @request.config, fresh) }
      return false if File.exist?(target)

      Filling.run(fresh) { @request.populate.call(fresh) }
      filled = Paths.naming(@path) { job.finish_missing } && !fresh.closed?
    ensure
      Thread.handle_interrupt(Object => :never) { job&.stop(nil, filled ? nil : fresh) }
    end

    def shortfall(filter) = @request.shortfall(Native.config(filter))

    # Returns whether the filter keeps the promise. It may not while another process rebuilds it.
    def strengthen(filter)
      keywords = shortfall(filter)
      keywords.empty? || filter.__send__(:try_rebuild, keywords) do |fresh|
        # Another process may have finished just before this one began.
        return true if shortfall(filter).empty?

        @request.populate.call(fresh)
      end
    end
  end
  private_constant :Opening
end
