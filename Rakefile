# frozen_string_literal: true

require "etc"
require "open3"
require "rbconfig"
require "rubygems/package"
require "shellwords"
require "tmpdir"

EXTENSION = "sbloomfilter.#{RbConfig::CONFIG["DLEXT"]}".freeze

# On conda-forge's Ruby, and any other without RSpec's program, only its library is at hand.
RSPEC = ["-rrspec/core", "-e", "RSpec::Core::Runner.invoke", "--"].freeze

TEST_LIBRARY = "target/debug/libsbloomfilter.#{RbConfig::CONFIG["SOEXT"]}".freeze

# The builds for tests all name the same targets, so that they share their libraries.
TEST_TARGETS = %w[--workspace --tests].freeze

# What extconf.rb tells rb-sys: this Ruby, and a header that Ruby 4.0 needs and an old libclang lacks.
CARGO_ENVIRONMENT = {
  "RUBY" => RbConfig.ruby,
  "BINDGEN_EXTRA_CLANG_ARGS" => "-idirafter #{"#{__dir__}/ext/sbloomfilter/include".shellescape}"
}.freeze

INSTALLS = "spec/install_spec.rb"

# The slowest files come first, so that the processors finish together.
SPECS = (%w[benchmark_2007 soak/* cli* redis* *].flat_map { Dir["spec/#{_1}_spec.rb"] }.uniq - [INSTALLS]).freeze

# These race against clocks and signals, which the type checker slows too much.
TIMED = /benchmark_2007|soak|accuracy|interruption|seams|faults|concurrency|long_calls|threads|resuming|update|sidekiq/

# The calls that hold pointers into Ruby objects, which a collection or a compaction could spoil.
STRESSED = %w[spec/kinds_spec.rb spec/lines_spec.rb].freeze

# What depends on the system: files, sharing and lines.
SYSTEM_SPECS = SPECS.grep(%r{/(lines|sharing|saving|sealing|lost_file|re(build|shap)ing|seams|persistence|update|format|
                              clocks|forks|kinds|cli_state)}x).freeze

desc "Build the extension into lib/"
task :compile do
  build = "tmp/ruby-#{RUBY_VERSION}"
  mkdir_p build, verbose: false
  ruby File.expand_path("ext/sbloomfilter/extconf.rb"), chdir: build, verbose: false
  sh "make", "--silent", chdir: build, verbose: false
  FileUtils.install("#{build}/#{EXTENSION}", "lib/sbloomfilter", mode: 0o755)
end

desc "Build the Rust tests, and an extension with checks and little optimization into lib/"
task "compile:test" do
  cargo "build", *TEST_TARGETS, "--lib", "--profile", "test"
  FileUtils.install(TEST_LIBRARY, "lib/sbloomfilter/#{EXTENSION}", mode: 0o755)
end

desc "Run the specs, but for the slow ones"
task(spec: "compile:test") { run_specs(SPECS) }

namespace :spec do
  desc "Run the slow specs, on the optimized build"
  task(slow: :compile) { run_specs(SPECS.select { File.read(_1).include?(":slow") }, "--tag", "slow", SLOW: "1") }

  desc "Run the key, batch and line specs under GC.stress and compaction"
  task gc: "compile:test" do
    %w[stress compact].each { |mode| run_specs(STRESSED, "--tag", "gc", GC_MODE: mode) }
  end

  desc "Run most specs with each call checked against its signature"
  task(types: "compile:test") { run_specs(SPECS.grep_v(TIMED), "--tag", "~unwrapped", CHECK_TYPES: "1") }

  desc "Run the specs for files, sharing and lines with the code for macOS, and a mock of its kernel"
  task :macos do
    next puts "Skipped, as the mock of macOS needs Linux." unless RUBY_PLATFORM.include?("linux")

    # The profile of the Rust tests, whose libraries are built already.
    cargo "build", "--workspace", "--profile", "test", "--features", "simulate-macos"
    Dir.mktmpdir do |copy|
      cp_r %w[.rspec lib spec exe], copy, verbose: false
      cp TEST_LIBRARY, "#{copy}/lib/sbloomfilter/#{EXTENSION}", verbose: false
      sh "cc", "-shared", "-fPIC", "-o", "#{copy}/macos.so", "spec/support/mocks/macos.c", verbose: false
      Dir.chdir(copy) { run_specs(SYSTEM_SPECS, "--tag", "~linux", LD_PRELOAD: "#{copy}/macos.so") }
    end
  end

  desc "Install the gem in each way, and use it"
  task(install: "compile:test") { ruby(*RSPEC, INSTALLS) }
end

desc "Run the randomized specs for some minutes, 10 by default. SEED=n repeats a run"
task :soak, [:minutes] => :compile do |_, arguments|
  files = SPECS.grep(/soak/)
  rounds = files.size.fdiv(Etc.nprocessors).ceil
  run_specs(files, SOAK: (Float(arguments.minutes || 10) * 60 / rounds).to_s)
end

desc "Run the Rust tests"
task(:cargo) { cargo "test", *TEST_TARGETS }

desc "Run the linters, and validate the signatures"
task :lint do
  sh "cargo fmt --all --check"
  cargo "clippy", "--workspace", "--all-targets", "--profile", "test", "--", "-D", "warnings"
  sh "rubocop"
  ruby "-e", 'load Gem.bin_path("rbs", "rbs")', "--", "-I", "sig", "validate", "--silent"
end

desc "Lint the crates for the benchmarks and the fuzzer"
task "lint:tools" do
  %w[bench/core fuzz].each do |crate|
    sh "cargo fmt --check --manifest-path #{crate}/Cargo.toml"
    cargo "clippy", "--manifest-path", "#{crate}/Cargo.toml", "--target-dir", "target", "--", "-D", "warnings"
  end
end

task default: %i[lint cargo spec]

desc "Reproduce the 2007 benchmark, on web2 or FILE=path"
task(bench: :compile) { ruby "bench/distinct_lines.rb", *ENV.fetch("FILE", nil) }

namespace :bench do
  {
    keys: "keys and batches against Set and an empty C method",
    methods: "each public call on each kind, in memory and in a file",
    batches: "each batch call with an Array, a Range, an Enumerator and a block",
    files: "save, load and merge",
    sharing: "each kind in a mapped file against memory",
    lines: "add_lines against a Set",
    column: "a filter in a column against a JSON array",
    static: "static filters against xorf and a fixed filter",
    kinds: "the scalable, counting and expiring filters",
    command: "the sbloomfilter command against cuniq, zet, xuniq, huniq and DuckDB",
    redis: "BloomFilter::Redis against RedisBloom",
    peers: "the other Bloom filters that are installed",
    billion: "one billion keys"
  }.each do |name, subject|
    desc "Measure #{subject}"
    task(name => :compile) { ruby "bench/#{name}.rb" }
  end
end

desc "Compare measured error rates with the theory, and redraw the plot in docs/"
task(accuracy: :compile) { ruby "bench/accuracy.rb" }

desc "Build the source gem into pkg/"
task :gem do
  mkdir_p "pkg", verbose: false
  spec = Gem::Specification.load("bloomfilter.gemspec").dup
  Gem::Package.build(spec, false, false, "pkg/#{spec.file_name}")
end

def cargo(command, *arguments) = sh(CARGO_ENVIRONMENT, "cargo", command, "--quiet", "--locked", *arguments)

# Gives each file a process, and runs as many at once as there are processors.
def run_specs(files, *options, **variables)
  queue = Queue.new(files).close
  workers = Array.new(Etc.nprocessors) do
    Thread.new do
      Enumerator.produce { queue.pop }.lazy.take_while(&:itself).reject { spec_passes?(_1, options, variables) }.to_a
    end
  end
  failed = workers.flat_map(&:value)
  abort "Failed: #{failed.join(" ")}" if failed.any?
end

def spec_passes?(file, options, variables)
  output, status = Open3.capture2e(variables.transform_keys(&:to_s), RbConfig.ruby, *RSPEC, *options, file)
  puts "#{file}\n#{output.scrub.squeeze("\n")}\n"
  status.success?
end
