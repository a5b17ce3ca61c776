# frozen_string_literal: true

require "sbloomfilter/cli"

RSpec.describe "The signatures" do
  def files(folder, extension)
    Dir.glob("**/*.#{extension}", base: "#{Helpers::ROOT}/#{folder}/sbloomfilter").map { _1[/[^.]*/] }
  end

  it "are laid out as lib is" do
    expect(files("sig", "rbs") - %w[native]).to match_array(files("lib", "rb") - %w[base/name_clash])
  end

  # ActiveRecord is installed for Debian's Ruby.
  describe "beside the code", :unwrapped, unless: ENV.key?("SECOND_RUBY") do
    before(:context) { require "sbloomfilter/active_record" }

    let(:builder) do
      require "rbs"
      loader = RBS::EnvironmentLoader.new.tap { _1.add(path: Pathname("#{Helpers::ROOT}/sig")) }
      RBS::DefinitionBuilder.new(env: RBS::Environment.from_loader(loader).resolve_type_names)
    end

    let(:modules) do
      BloomFilter::Redis.then { ObjectSpace.each_object(Module).select { _1.name&.match?(/\ABloomFilter\b/) } }
    end

    let(:names) { builder.env.class_decls.keys.select { _1.to_s.match?(/\A::BloomFilter\b/) } }

    def declared(name)
      { "#" => builder.build_instance(name), "." => builder.build_singleton(name) }.flat_map do |mark, definition|
        own = definition.methods.select { |_, method| method.implemented_in == name }
        own.keys.map { |method| "#{name}#{mark}#{method}" }
      end
    end

    def defined_in(type)
      { "#" => type, "." => type.singleton_class }.flat_map do |mark, side|
        own = side.instance_methods(false) + side.private_instance_methods(false)
        own -= Struct.new(:any).singleton_methods(false) if type < Struct && mark == "."
        own.map { "::#{type}#{mark}#{_1}" }
      end
    end

    it "declare each method that there is, and no other" do
      defined = modules.flat_map { defined_in(_1) }
      expect(names.flat_map { declared(_1) }.grep_v(/\.new\z/)).to match_array(defined.grep_v(/\.new\z/))
    end

    it "declare each public constant, and none that is not there" do
      declared = (builder.env.constant_decls.keys + names).map(&:to_s).grep(/\A::BloomFilter::/)
      expect(declared).to include(*modules.flat_map { |type| type.constants(false).map { "::#{type}::#{_1}" } })
      owners = modules.to_h { |type| ["::#{type}", type] }
      expect(declared.reject { owners[_1[/.*(?=::)/]].const_defined?(_1[/\w+\z/], false) }).to be_empty
    end
  end

  describe "under the run-time checker", if: ENV.key?("CHECK_TYPES") do
    let(:filter) { BloomFilter.new(8) }

    it "catch a wrong result, and a wrong argument that was accepted, even in a child" do
      filter.dup.tap { _1.instance_variable_set(:@bloom_hash, 5) }.send(:custom_hash)
      in_child { filter.save(path_to("saved"), replace: "yes").m }.call
      expect(TypeChecker.take_mismatches).to include(/custom_hash.*ReturnTypeError/, /#save.*ArgumentTypeError/)
    end

    it "let off a wrong argument that was refused" do
      expect { filter.add(1.5) }.to raise_error(TypeError)
      expect(TypeChecker.take_mismatches).to be_empty
    end

    # The command's own specs run it in other processes, where nothing is checked.
    it "hold for the command" do
      file_with("a\nb\n", "in")
      commands = ["count in", "uniq -t , -k 1 --window 1d --state seen in", "build --capacity 1k --seed 1 one in",
                  "build two in", "add one in", "check -v -e a one", "merge all one", "merge all all one", "info one",
                  "info --json one", "size --capacity 9 --error-rate 0.1", "--help", "count --help", "--version",
                  "info in", "count -q"]
      statuses = in_child do
        [$stdout, $stderr].each { |io| io.reopen(File::NULL, "w") }
        Dir.chdir(directory) { commands.map { |line| BloomFilter::CLI.run(line.split) } }
      end
      expect(statuses.call).to eq [0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 2, 2]
    end
  end
end
