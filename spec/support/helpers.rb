# frozen_string_literal: true

module Helpers
  ROOT = File.expand_path("../..", __dir__)
  RUBY = [RbConfig.ruby, "-I#{ROOT}/lib"].freeze
  WEB2 = "/usr/share/dict/web2"
  COMPRESSORS = %w[gzip zstd bzip2 xz].freeze

  # A key that runs Ruby code when it is converted.
  Stringish = Struct.new(:text, :action) do
    def to_str
      action&.call
      text
    end
  end

  def directory = @directory ||= File.realpath(Dir.mktmpdir("spec"))

  def path_to(name) = File.join(directory, name)

  def file_with(content, name = "input.txt") = path_to(name).tap { |path| File.binwrite(path, content) }

  def keys(count, prefix = "key") = Array.new(count) { |index| "#{prefix}#{index}" }

  def ruby(*arguments, **options)
    output, errors, status = Open3.capture3(*RUBY, *arguments, **options)
    raise "ruby failed: #{status}\n#{errors}" unless status.success?

    output
  end

  def script(code, *arguments, **options) = ruby("-rsbloomfilter", "-e", code, *arguments, **options)

  def text(lines) = lines.map { |line| "#{line}\n" }.join

  def compress(program, bytes) = Open3.capture2(program, "-c", stdin_data: bytes, binmode: true).first

  def holding(keys, **options) = BloomFilter.new(**options).tap { |filter| filter.add_all(keys) }

  def sealed?(path) = File.binread(path, 4, 56).start_with?("DONE", "S")

  def outcome
    yield
  rescue StandardError => e
    e
  end

  # Integers are keys that need no Ruby object, and the negative ones are never added.
  def measured_rate(filter, probes) = filter.select_included(-probes...0).size.fdiv(probes)

  def be_within_sampling_error_of(rate, probes, slack: 0.02)
    be_within((4 * Math.sqrt(rate / probes)) + (slack * rate)).of(rate)
  end

  def be_at_most_rate(rate, probes) = be <= rate + (3 * Math.sqrt(rate / probes))
end
