# frozen_string_literal: true

require "tsort"

RSpec.describe "The layers" do
  # Each file's code, without its comments.
  def sources(folder, extension, comment)
    base = "#{Helpers::ROOT}/#{folder}"
    found = Dir.glob("**/*.#{extension}", base:).to_h do |name|
      [name, File.read("#{base}/#{name}", encoding: "UTF-8").gsub(/^ *#{comment}.*/, "")]
    end
    found.empty? ? raise("#{folder} has no code") : found
  end

  def rust(folder) = sources("ext/#{folder}", "rs", "//")

  def layer_of(name) = name[/\A\w+/]

  # The modules of a folder that a Rust file in it names through crate::, or through enough of super::.
  def modules_named(name, code, folder = nil)
    depth = name.delete_suffix("/mod.rs").count("/") + 1
    start = ["crate", *folder&.split("/")].join("::")
    paths = code.sub(/^#\[cfg\(test\)\].*/m, "").scan(/(?:#{start}::|(?:super::){#{depth}})(\w+|\{[^;]*)/).flatten
    paths.flat_map { |path| path.scan(/(?<![:\w])\w+/) }
  end

  # For each module of a folder, the others that it uses.
  def imports_within(folder, files)
    own = files.select { |name, _| name.start_with?("#{folder}/") }.transform_keys { _1.delete_prefix("#{folder}/") }
    modules = own.except("mod.rs").group_by { |name, _| layer_of(name) }
    modules.transform_values { |parts| parts.flat_map { |part| modules_named(*part, folder) } & modules.keys }
  end

  def cycles(graph)
    each_child = ->(name, &block) { graph.fetch(name).each(&block) }
    TSort.strongly_connected_components(graph.method(:each_key), each_child).reject(&:one?)
  end

  def upward(edges, order)
    expect(edges.size).to be > order.size
    edges.select { |from, to| order.index(layer_of(to)) < order.index(layer_of(from)) }
  end

  it "of the core use only those that lib.rs lists after them" do
    files = rust("core/src")
    order = files.delete("lib.rs").scan(/^(?:pub )?mod (\w+);/).flatten
    edges = files.flat_map { |name, code| [name].product(modules_named(name, code) & order) }
    expect(upward(edges, order)).to be_empty
  end

  %w[core/src sbloomfilter/src].each do |crate|
    it "of #{crate} have no cycle inside a folder" do
      files = rust(crate)
      folders = files.keys.map { File.dirname(_1) }.uniq - ["."]
      expect(folders.flat_map { |folder| cycles(imports_within(folder, files)) }).to be_empty
    end
  end

  describe "of the binding" do
    let(:files) { rust("sbloomfilter/src") }

    it "keep runtime from using api" do
      edges = files.except("lib.rs").flat_map do |name, code|
        [name].product(modules_named(name, code) & %w[api runtime])
      end
      expect(upward(edges, %w[api runtime])).to be_empty
    end

    it "have unsafe code only in runtime" do
      expect(files.select { |_, code| code.match?(/\bunsafe\b/) }.keys.map { layer_of(_1) }.uniq).to eq %w[runtime]
    end
  end

  describe "of lib" do
    let(:files) { sources("lib/sbloomfilter", "rb", "# ").except("version.rb") }

    # The command and the column type load the whole library, by way of the one file outside the folder.
    let(:requires) do
      files.to_h do |name, code|
        targets = code.scan(/require_relative "(.*)"/).map { |(path)| Pathname(name).dirname.join("#{path}.rb").to_s }
        [name, %w[cli.rb active_record.rb].include?(name) ? targets - ["../sbloomfilter.rb"] : targets]
      end
    end

    it "require only what is below them" do
      edges = requires.flat_map { |name, targets| [name].product(targets) }
      expect(upward(edges, %w[cli redis kinds file filter lines base])).to be_empty
    end

    it "have no cycle of requires" do
      expect(cycles(requires)).to be_empty
    end

    it "keep Native out of the command" do
      users = files.select { |_, code| code.match?(/\bNative\b/) }.keys.map { layer_of(_1) }
      expect(users).to include("filter")
      expect(users).not_to include("cli")
    end
  end
end
