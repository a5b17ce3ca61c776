# frozen_string_literal: true

module Helpers
  ROOT = File.expand_path("../..", __dir__)
  RUBY = [RbConfig.ruby, "-I#{ROOT}/lib"].freeze
  WEB2 = "/usr/share/dict/web2"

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

  # Runs the block in a child, and returns a lambda that waits for its value or raises its error.
  def in_child(&block)
    reader, writer = IO.pipe(binmode: true)
    pid = fork do
      writer.write(Marshal.dump(outcome(&block)))
    ensure
      exit!(0)
    end
    writer.close
    lambda do
      result = Marshal.load(reader.read).tap { Process.wait(pid) } # rubocop:disable Security/MarshalLoad
      result.is_a?(Exception) ? raise(result) : result
    end
  end

  def outcome
    yield
  rescue StandardError => e
    e
  end

  # Runs the block in several children, which all start at the same moment.
  def race(count)
    gate, opener = IO.pipe
    children = Array.new(count) do |index|
      in_child do
        opener.close
        gate.read
        yield index
      end
    end
    opener.close
    children.map(&:call)
  end

  # Runs the block in a child, and kills that +delay+ seconds after it first writes to its pipe.
  # Returns all that it wrote.
  def kill_after(delay)
    reader, writer = IO.pipe(binmode: true)
    pid = fork do
      yield writer
    ensure
      exit!(1)
    end
    writer.close
    written = reader.readpartial(1)
    rest = Thread.new { reader.read }
    sleep delay
    Process.kill(:KILL, pid)
    Process.wait(pid)
    written + rest.value
  end

  # Integers are keys that need no Ruby object, and the negative ones are never added.
  def measured_rate(filter, probes) = filter.select_included(-probes...0).size.fdiv(probes)

  def be_within_sampling_error_of(rate, probes, slack: 0.02)
    be_within((4 * Math.sqrt(rate / probes)) + (slack * rate)).of(rate)
  end

  def be_at_most_rate(rate, probes) = be <= rate + (3 * Math.sqrt(rate / probes))
end
