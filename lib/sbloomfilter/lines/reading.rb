# frozen_string_literal: true

require_relative "input"

class BloomFilter
  # Checks the keywords that say how to split a source, and what its keys are.
  class Reading
    FORMATS = %i[csv tsv jsonl].freeze
    SUFFIXES = { ".csv" => :csv, ".tsv" => :tsv, ".jsonl" => :jsonl, ".ndjson" => :jsonl }.freeze
    MOST_PARTS = 64

    def initialize(terminator: nil, format: nil, delimiter: nil, header: true, key: nil)
      unless format.nil? || FORMATS.include?(format)
        raise ArgumentError, "format must be :csv, :tsv or :jsonl, not #{format.inspect}"
      end

      @terminator = byte(:terminator, terminator)
      @delimiter = byte(:delimiter, delimiter)
      @format = format
      @header = header ? true : false
      @key = if key.nil?
               []
             else
               columns(key.is_a?(Array) ? key : [key])
             end
    end

    # What a native pipeline takes, for a file of this name or an IO with none.
    def for(name)
      format = @format || implied_format(name)
      raise ArgumentError, "with no header, a column needs its number" if named? && !@header && format != :jsonl

      check_delimiter(format) if @delimiter
      [@terminator, format, @delimiter, @header && format != :delimited, @key]
    end

    private

    def implied_format(name)
      return :lines if @key.empty? && !@delimiter

      _, format = SUFFIXES.find { |suffix, _| name.to_s.b.downcase.sub(Input::COMPRESSED_NAME, "").end_with?(suffix) }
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
