# frozen_string_literal: true

require_relative "../base/arguments"
require_relative "input"

class BloomFilter
  # Checks the keywords that say how to split a source, and what its keys are.
  class Reading
    FORMATS = %i[csv tsv jsonl].freeze
    SUFFIXES = { ".csv" => :csv, ".tsv" => :tsv, ".jsonl" => :jsonl, ".ndjson" => :jsonl }.freeze
    # Excel has this many columns.
    MOST_PARTS = 16_384

    # The format that a file's name tells, if any.
    def self.format_of(name) = SUFFIXES[name.to_s.b.downcase.sub(Input::COMPRESSED_NAME, "")[/\.\w+\z/]]

    def initialize(terminator: nil, format: nil, delimiter: nil, key: nil, **options)
      unless format.nil? || FORMATS.include?(format)
        raise ArgumentError, "format must be :csv, :tsv or :jsonl, not #{format.inspect}"
      end

      @terminator = byte(:terminator, terminator)
      @delimiter = byte(:delimiter, delimiter)
      @format = format
      @key = key.nil? ? [] : columns([key].flatten(1))
      @options = checked(**options)
    end

    # What a native pipeline takes for an Input.
    def for(input)
      format = format_for(input.name)
      header = @options[:header] && format != :delimited
      raise ArgumentError, "with no header, a column needs its number" if named? && !header && format != :jsonl

      check_delimiter(format) if @delimiter
      encoding = @options[:encoding] || label(input.encoding_to_decode)
      { **@options, terminator: @terminator, format:, delimiter: @delimiter, header:, key: @key, encoding: }
    end

    private

    def checked(header: true, quotes: true, skip: nil, skip_bad: false, encoding: nil)
      { header: header ? true : false, quotes: Arguments.flag(:quotes, quotes), encoding: label(encoding),
        skip: skip && Arguments.whole(:skip, skip, 0), skip_bad: Arguments.flag(:skip_bad, skip_bad) }
    end

    # Ruby has names for an encoding that the decoder lacks, such as CP932 for Windows-31J.
    def label(encoding)
      return if encoding.nil?

      name = encoding.to_s
      names = Encoding.list.map(&:names).find { |all| all.any? { _1.casecmp(name)&.zero? } }
      [name, *names, name.sub(/\Amacroman\z/i, "macintosh")].find { Native::Pipeline.encoding?(_1) } or
        raise ArgumentError, "#{name.inspect} is not an encoding that can be read; convert the text to UTF-8"
    end

    def format_for(name) = @format || implied_format(name)

    def implied_format(name)
      return :lines if @key.empty? && !@delimiter

      format = Reading.format_of(name)
      return format if format
      return named? ? :csv : :delimited if @delimiter

      raise ArgumentError, "a key needs a format or a delimiter, unless the file ends in .csv, .tsv or .jsonl"
    end

    def check_delimiter(format)
      raise ArgumentError, "JSON Lines has no delimiter" if format == :jsonl
      return unless [@terminator || "\n".ord, *('"'.ord unless format == :delimited)].include?(@delimiter)

      raise ArgumentError, "#{@delimiter.chr.inspect} cannot be the delimiter"
    end

    def named? = @key.any?(String)

    def byte(name, text)
      return text&.getbyte(0) if text.nil? || (text.is_a?(String) && text.bytesize == 1)

      raise ArgumentError, "#{name} must be a String of one byte, not #{text.inspect}"
    end

    def columns(key)
      raise ArgumentError, "a key must have from 1 to #{MOST_PARTS} parts" unless key.size.between?(1, MOST_PARTS)

      key.map do |column|
        case column
        when String, Symbol then column.to_s.b
        when ->(number) { number.is_a?(Integer) && number.between?(1, 2**32) } then column
        else raise ArgumentError, "a key must be a name or a number from 1, not #{column.inspect}"
        end
      end
    end
  end
  private_constant :Reading
end
