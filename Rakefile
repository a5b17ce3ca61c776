# frozen_string_literal: true

require "rbconfig"

EXTENSION = "sbloomfilter.#{RbConfig::CONFIG["DLEXT"]}".freeze

# On conda-forge's Ruby, and any other without RSpec's program, only its library is at hand.
RSPEC = ["-rrspec/core", "-e", "RSpec::Core::Runner.invoke", "--"].freeze

# The calls that hold pointers into Ruby objects, which a collection or a compaction could spoil.
STRESSED = %w[--tag gc spec/kinds_spec.rb spec/lines_spec.rb].freeze

desc "Build the extension into lib/"
task :compile do
  build = "tmp/ruby-#{RUBY_VERSION}"
  mkdir_p build, verbose: false
  ruby File.expand_path("ext/sbloomfilter/extconf.rb"), chdir: build, verbose: false
  sh "make", "--silent", chdir: build, verbose: false
  FileUtils.install("#{build}/#{EXTENSION}", "lib/sbloomfilter", mode: 0o755)
end

desc "Run the specs, then the key, batch and line specs under GC.stress and compaction"
task spec: :compile do
  %w[stress compact].each { |mode| sh({ "GC_MODE" => mode }, RbConfig.ruby, *RSPEC, *STRESSED) }
  ruby(*RSPEC, "spec")
end

desc "Run the Rust tests"
task(:cargo) { sh "cargo test --locked --package sbloomfilter-core" }

desc "Run the linters and the type checks"
task :lint do
  sh "cargo fmt --all --check"
  sh "cargo clippy --locked --workspace --all-targets -- -D warnings"
  %w[bench/core fuzz].each do |crate|
    sh "cargo fmt --check --manifest-path #{crate}/Cargo.toml"
    sh "cargo clippy --locked --manifest-path #{crate}/Cargo.toml --target-dir target -- -D warnings"
  end
  sh "rubocop"
  ruby "-e", 'load Gem.bin_path("rbs", "rbs")', "--", "-I", "sig", "validate", "--silent"
end

task default: %i[lint cargo spec]

desc "Reproduce the 2007 benchmark, on web2 or FILE=path"
task(bench: :compile) { ruby "bench/distinct_lines.rb", *ENV.fetch("FILE", nil) }

namespace :bench do
  {
    keys: "keys and batches against Set and an empty C method",
    lines: "add_lines against sort and wc",
    files: "save, load, merge and shared files",
    kinds: "the scalable, counting and expiring filters",
    command: "the sbloomfilter command against sort, awk and DCSO's bloom",
    redis: "BloomFilter::Redis against bare commands",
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
  build_gem(Gem::Specification.load("bloomfilter.gemspec").dup)
end

desc "Build a gem into pkg/ that needs no Rust, for this platform and this series of Ruby"
task "gem:native" => :compile do
  spec = Gem::Specification.load("bloomfilter.gemspec").dup
  spec.platform = Gem::Platform.local
  spec.required_ruby_version = "~> #{RUBY_VERSION[/\d+\.\d+/]}.0"
  spec.extensions = []
  spec.files = spec.files.grep_v(%r{\A(ext/|Cargo)}) + ["lib/sbloomfilter/#{EXTENSION}"]
  build_gem(spec)
end

def build_gem(spec)
  require "rubygems/package"
  mkdir_p "pkg", verbose: false
  Gem::Package.build(spec, false, false, "pkg/#{spec.file_name}")
end
