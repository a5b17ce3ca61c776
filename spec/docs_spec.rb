# frozen_string_literal: true

require "shellwords"
require_relative "support/redis_server"

RSpec.describe "The docs" do
  pages = Dir.glob("{README.md,CHANGELOG.md,docs/**/*.md}", base: Helpers::ROOT).to_h do |page|
    [page, File.read("#{Helpers::ROOT}/#{page}", encoding: "UTF-8")]
  end

  # A line that ends in "# => value" becomes a check of that value.
  def checked(code)
    code.lines(chomp: true).map do |line|
      expression, value = line.split(/ +# => /)
      value ? "(#{expression}) == (#{value}) or abort(#{line.dump})" : line
    end.join("\n")
  end

  pages.select { |_, text| text.include?("```ruby") }.each do |page, text|
    blocks = text.scan(/^```ruby\n(.*?)^```/m).flatten
    # Each recipe has to run by itself.
    programs = page.end_with?("recipes.md") ? blocks : [blocks.join]

    programs.each.with_index(1) do |program, number|
      it "#{page} has Ruby that runs and gives the values shown (#{number})" do
        skip "no sqlite3 for this Ruby" if ENV.key?("SECOND_RUBY") && program.include?("sqlite3")
        RedisServer.with do |server|
          code = "ENV['REDIS_URL'] = #{server.url.dump}\n#{checked(program)}\nprint :done"
          expect(script(code, chdir: directory)).to end_with "done"
        end
      end
    end
  end

  pages.select { |_, text| text.include?("```console") }.each do |page, text|
    sessions = text.scan(/^```console\n(.*?)^```/m).join.scan(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/)

    it "#{page} has commands that print what is shown" do
      define = "sbloomfilter() { #{Shellwords.join([*Helpers::RUBY, "#{Helpers::ROOT}/exe/sbloomfilter"])} \"$@\"; }"
      outputs = sessions.map do |command, _|
        Open3.capture2e("sh", "-c", "#{define}; #{command}", chdir: directory).first
      end
      expect(outputs).to eq sessions.map(&:last)
    end
  end

  it "has a demo that counts web2", :slow do
    skip "bin/demo builds for the system's Ruby" if ENV.key?("SECOND_RUBY")
    expect(Open3.capture3("#{Helpers::ROOT}/bin/demo", chdir: directory).first).to eq "#distinct elements = 234937\n"
  end

  it "links only to files that exist" do
    targets = pages.flat_map do |page, text|
      text.scan(/\]\((?!http)([^)#]+)/).flatten.map do |link|
        File.expand_path("../#{link}", "#{Helpers::ROOT}/#{page}")
      end
    end
    expect(targets).not_to be_empty
    expect(targets.reject { |target| File.exist?(target) }).to be_empty
  end

  it "has a comment on each public method", :unwrapped do
    overview = %w[filter/bloom_filter kinds/counting].sum("") do
      File.read("#{Helpers::ROOT}/lib/sbloomfilter/#{_1}.rb")
    end
    types = %i[Scalable Counting Expiring Static Redis Lines DistinctLines Coder].map { BloomFilter.const_get(_1) }
    methods = [BloomFilter, *types].flat_map { |type| [type, type.singleton_class] }
                                   .flat_map { |type| type.public_instance_methods.map { type.instance_method(_1) } }
                                   .select { |method| method.owner.inspect.include?("BloomFilter") }
    bare = methods.reject do |method|
      file, line = method.source_location
      file ? File.readlines(file)[line - 2].match?(/\A *# /) : overview.include?("#{method.name}(")
    end
    expect(methods.size).to be > 100
    expect(bare).to be_empty
  end
end
