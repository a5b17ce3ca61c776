# frozen_string_literal: true

require "stringio"

class BloomFilter
  module CLI
    # Reads small blocks from all over some large files. If hardly a key comes twice in them, the
    # files have about as many distinct keys as records, and need no first pass.
    class Sample
      WORTHWHILE = 16 << 20
      HEAD = 16 << 10
      LEAST_BLOCK = 2 << 10
      # How many copies a key may have elsewhere, on average. It bounds the memory that is wasted.
      MOST_COPIES = 0.2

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
        @records = @keys = @new = 0
      end

      # About how many distinct keys there are, or nil if the sample cannot tell.
      def distinct
        return if @bytes < WORTHWHILE

        @paths.each { |path| File.open(path, "rb") { |file| take(file) } }
        return if @keys < 1000

        # Both of two copies are in the sample with the square of the chance that one is.
        copies = 2.0 * (@keys - @new) * @records / (@keys**2)
        (@records * 1.03).ceil if copies <= MOST_COPIES
      rescue FormatError
        # A block may start within quotes.
        nil
      end

      private

      def take(file)
        head = file.read(HEAD) or return
        blocks = blocks_of(file, (8 / lines_per_byte([head])).ceil.clamp(LEAST_BLOCK..))
        text = whole(head, 0) + blocks.map { |block| whole(block, block.index(@ending)&.succ) }.join
        count(file.path, text, lines_per_byte([head, *blocks]) * file.size)
      end

      def count(path, text, lines_in_file)
        lines = Lines.new(Excerpt.new(text).tap { |excerpt| excerpt.path = path }, **@reading)
        @new += @seen.add_lines(lines)
        @keys += lines.keyed
        @records += lines_in_file * lines.keyed / [text.count(@ending), 1].max
      end

      def lines_per_byte(blocks) = [blocks.sum { |block| block.count(@ending) }, 1].max.fdiv(blocks.sum(&:size))

      # One from each of some equal stretches: enough that a file which was given twice would show.
      def blocks_of(file, length)
        stretch = (Integer.sqrt(@bytes * length) / 2) + length
        starts = (HEAD..file.size - stretch).step(stretch)
        starts.map { |start| file.pread(length, start + @random.rand(stretch - length)) }
      end

      def whole(block, start) = start ? block[start...(block.rindex(@ending)&.succ || 0)] : ""
    end
  end
end
