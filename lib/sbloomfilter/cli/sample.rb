# frozen_string_literal: true

require "stringio"
require_relative "source"

class BloomFilter
  module CLI
    # Estimates the distinct keys of large files from small blocks of them, by how many keys come
    # twice. That spares a first pass, which takes half as long again as the job. The filter grows if
    # the estimate is low.
    class Sample
      WORTHWHILE = 16 << 20
      HEAD = 16 << 10
      LEAST_BLOCK = 2 << 10
      # With a larger share of repeats, a few keys are common or the files are sorted.
      MOST_REPEATS = 0.05
      MARGIN = 1.03
      # A filter for this many keys takes 50 MB.
      HIGHEST_BOUND = 8_000_000
      # Only the start of a compressed file can be read, and all the rest may repeat it.
      COMPRESSED_HEAD = 256 << 10
      MOST_FROM_A_HEAD = 16_000_000

      # Its path tells the format.
      class Excerpt < StringIO
        attr_accessor :path
      end

      def initialize(paths, reading, rules)
        @paths = paths
        @reading = reading
        @ending = reading[:terminator] || "\n"
        @seen = Scalable.new(capacity: 200_000, error_rate: 1e-9, **rules)
        @bytes = paths.sum { |path| File.size(path) }
        @random = Random.new(1)
        @most = @bound = Float::INFINITY
        @records = @keys = @new = 0
      end

      # About how many distinct keys there are, or nil if the sample cannot tell.
      def distinct
        return if @bytes < WORTHWHILE

        @paths.each { |path| File.open(path, "rb") { |file| Lines.compressed?(path) ? take_head(file) : take(file) } }
        return if @keys < 1000

        @bound = @records * @new / @keys
        (estimate * MARGIN).ceil if @keys - @new <= @keys * MOST_REPEATS
      rescue FormatError
        # A block may start within quotes.
        nil
      end

      # After +distinct+, about the most distinct keys that plain files can have, as their share is no
      # larger than the sample's. There may be far fewer, so a high bound is not worth its memory.
      def bound = ((@bound * MARGIN).ceil if @bound <= HIGHEST_BOUND)

      private

      # Two copies of a key are both sampled with the square of the chance that one is. Copies that
      # fall at random leave this many distinct keys, and copies that are spread evenly leave fewer.
      def estimate
        repeats = @keys - @new
        copies = 2.0 * (repeats - (2 * Math.sqrt(repeats))) * @records / (@keys**2)
        [copies > 0.01 ? @records * (1 - Math.exp(-copies)) / copies : @records, @most].min
      end

      def take(file)
        head = file.read(HEAD) or return
        blocks = blocks_of(file, (8 / lines_per_byte([head])).ceil.clamp(LEAST_BLOCK..))
        text = whole_lines(head, blocks)
        count(file, text, lines_per_byte([head, *blocks]) * file.size / [text.count(@ending), 1].max)
      end

      def take_head(file)
        @most = MOST_FROM_A_HEAD
        count(file, head = file.read(COMPRESSED_HEAD), file.size.fdiv(head.size))
      rescue FormatError
        # It ends too soon, of course.
        nil
      end

      # Each record of +bytes+ stands for +weight+ records of the file.
      def count(file, bytes, weight)
        lines = Source.new(Excerpt.new(bytes).tap { |excerpt| excerpt.path = file.path }, **@reading)
        begin
          @seen.add_lines(lines)
        ensure
          @new += lines.picked
          @keys += lines.keyed
          @records += lines.keyed * weight
        end
      end

      def lines_per_byte(blocks) = [blocks.sum { |block| block.count(@ending) }, 1].max.fdiv(blocks.sum(&:size))

      # One from each of some equal stretches: enough that a file which was given twice would show.
      def blocks_of(file, length)
        stretch = (Integer.sqrt(@bytes * length) / 2) + length
        starts = (HEAD..file.size - stretch).step(stretch)
        starts.map { |start| file.pread(length, start + @random.rand(stretch - length)) }
      end

      def whole_lines(head, blocks)
        starts = [0, *blocks.map { |block| block.index(@ending)&.succ }]
        [head, *blocks].zip(starts).map { |block, start| start && block[start...block.rindex(@ending)&.succ.to_i] }.join
      end
    end
  end
end
