# frozen_string_literal: true

module Model
  # The input of a line call: its bytes, the keywords that read them, and the records that they stand for.
  class Document
    include Dice

    # The key is nil if the record has none, and :broken if it cannot be read. A table's output keeps its ending.
    Record = Struct.new(:line, :key, :ending) do
      def written(terminator) = line + (ending || terminator)
    end

    # A source that gives a few bytes at a time, as a slow pipe does.
    Trickle = Struct.new(:io) do
      def readpartial(size, *buffer) = io.readpartial([size, 23].min, *buffer)
    end

    attr_reader :keywords, :records

    def initialize(script, random)
      @rules = script.keywords
      @keys = script.keys
      @random = random
      @count = random.rand(1..30)
      @ending = "\n"
      send(pick(:lines, :lines, :terminated, :csv, :csv, :one_column, :jsonl))
    end

    def open(source, directory)
      path = File.join(directory, "input#{@bytes.hash}")
      case source
      when :string then StringIO.new(@bytes)
      when :gzip then StringIO.new(Zlib.gzip(@bytes))
      when :trickle then Trickle.new(StringIO.new(@bytes))
      when :path then path.tap { File.binwrite(path, @bytes) }
      when :file then File.new(self.open(:path, directory))
      end
    end

    def without_header(output) = @header ? output.gsub("#{@header}#{@ending}", "") : output

    def without_keyless(output) = records.reject(&:key).reduce(output) { _1.gsub(_2.line + @ending, "") }

    def inspect = "#{@bytes.inspect} #{keywords}"

    private

    # The start is plain, as it tells whether the input is text at all, and in which encoding.
    def texts_without(byte) = %w[plain start] + Array.new(@count) { @keys.parts(1).first }.reject { _1.include?(byte) }

    def lines
      ending = pick("\n", "\r\n")
      @keywords = {}
      @records = texts_without("\n").map { Record.new(_1, _1) }
      @bytes = @records.map { _1.line + (_1.line.end_with?("\r") ? "\r\n" : ending) }.join
    end

    def terminated
      @keywords = { terminator: "\0" }
      @records = texts_without("\0").map { Record.new(_1, _1) }
      @bytes = @records.map { "#{_1.line}\0" }.join
    end

    def csv
      key, columns = pick(["a", [2]], [%w[b a], [1, 2]], [[3, 2], [2, 1]], [nil, [2, 1, 0]])
      @keywords = { format: :csv, key: }.compact
      @records = Array.new(@count) do
        cells = ["1", *@keys.parts(2)]
        record(cells.map { quote(_1) }.join(","), cells.values_at(*columns))
      end
      table("id,b,a")
    end

    # A blank row is no record. With no name to go by, a row that has a delimiter could be the header below a title.
    def one_column
      @keywords = { format: :csv, **pick({ key: "word" }, { skip: 0 }) }
      @records = texts_without("\r").grep(/\S/).map { record(quote(_1), [_1]) }
      table("word")
    end

    def table(header)
      @header = header
      @ending = pick("\n", "\r\n")
      @records.each { _1.ending = @ending }
      @bytes = [header, *@records.map(&:line), ""].join(@ending)
    end

    def jsonl
      names = pick(%w[a], %w[a b])
      @keywords = { format: :jsonl, key: names }
      @records = Array.new(@count) do
        fields = %w[a b].zip(@keys.parts(2).map { _1.dup.force_encoding("UTF-8").scrub }).to_h
        @random.rand(25).zero? ? Record.new("broken", :broken) : record(JSON.generate(fields), fields.values_at(*names))
      end
      @bytes = @records.map { "#{_1.line}\n" }.join
    end

    def quote(cell) = cell.match?(/[",\r\n]/) ? %("#{cell.gsub("\"", "\"\"")}") : cell

    def record(line, parts) = Record.new(line.b, (parts unless Keys.identity(parts, **@rules).all?(&:empty?)))
  end
end
