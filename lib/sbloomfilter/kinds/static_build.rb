# frozen_string_literal: true

require_relative "../file/paths"
require_relative "../filter/batches"

class BloomFilter
  # One build of a static filter: its keys come first, and then it is solved.
  class StaticBuild
    include Batches

    SLICE = 4096
    # What only the scratch file can raise, once the input is open.
    SCRATCH_ERRORS = [Errno::ENOSPC, Errno::EDQUOT, Errno::EFBIG, Errno::EROFS, Errno::ENOENT, Errno::EACCES].freeze

    # The share that is solved.
    attr_reader :progress

    # Yields the build for its keys. Returns the filter, or nil if that has gone to +path+.
    def self.run(type, path, **options)
      build = new(type, path, **options)
      yield build
      build.finish
    ensure
      build&.close
    end

    def initialize(type, path, threads: nil, **options)
      unknown = options.keys & %i[capacity on_full]
      raise ArgumentError, "a static filter takes no #{unknown.first}:, as it is made for its keys" if unknown.any?

      @type = type
      @path = path
      @target = (Paths.resolve(path) if path)
      @config = Native::Config.from_keywords(type, { **options, capacity: 1 })
      @progress = 0.0
      @native = naming { Native::Builder.new(@config, folder, @target, Arguments.threads(threads)) }
    end

    def add(keys, &key_of)
      sources = keys.is_a?(Array) && keys.first.is_a?(Lines) ? keys : [keys]
      return sources.each { |lines| add_source(lines, &key_of) } if sources.all?(Lines)

      key_of ? add_all(keys, &key_of) : add_keys(keys)
    end

    def solve
      @progress = naming { @native.step } while @progress
    end

    def finish
      solve
      return naming { @native.publish(@target) } if @target

      @type.allocate.tap { |filter| @native.install(filter) }
    end

    def close = @native.close

    # These two are what Lines asks of its reader's backend.
    def chunk_size = Native::Pipeline::CHUNK

    def start(pipeline, threads)
      pipeline.start(@config, @config.to_h.values_at(:ignore_case, :trim), [Native::ADD, true], threads)
    end

    private

    def folder = if @target
                   File.dirname(@target)
                 else
                   ENV.fetch("TMPDIR", "").then { _1.empty? ? "/tmp" : _1 }
                 end

    def naming(&) = Paths.naming(@path || folder, &)

    def add_keys(keys)
      bounds = Arguments.small_bounds(keys)
      return naming { @native.add_range(bounds) } if bounds

      keys.is_a?(Array) ? naming { @native.add_array(keys) } : add_all(keys)
    end

    def add_source(lines, &)
      Arguments.no_block(&)
      lines.__send__(:read, self) { |reader| reader.each_round { round(reader.pipeline) } }
    end

    def round(pipeline)
      @native.round(pipeline)
    rescue *SCRATCH_ERRORS => e
      naming { raise e }
    end

    def slice_size = SLICE

    def pick_from_array(_op, _wanted, keys, _items, _picked) = naming { @native.add_array(keys) } || 0
  end
  private_constant :StaticBuild
end
