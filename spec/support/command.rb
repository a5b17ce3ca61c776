# frozen_string_literal: true

# Runs the sbloomfilter command in the example's directory.
module Command
  def command = [*Helpers::RUBY, "#{Helpers::ROOT}/exe/sbloomfilter"]

  def attempt(*arguments, input: "", env: {})
    output, errors, status = Open3.capture3(env, *command, *arguments, stdin_data: input, binmode: true,
                                                                       chdir: directory)
    [output, errors, status.exitstatus]
  end

  def run(...)
    output, errors, status = attempt(...)
    expect([errors, status]).to eq ["", 0]
    output
  end

  def expect_failure(message, ...)
    expect(attempt(...)).to match [anything, /\Asbloomfilter: .*#{message}.*\n\z/, 2]
  end

  def streaming(*arguments, &) = Open3.popen3(*command, *arguments, chdir: directory, &)

  def echo(input, output, line)
    input.puts(line)
    expect(output.gets).to eq "#{line}\n"
  end

  def stored(name) = BloomFilter.load(path_to(name))
end
