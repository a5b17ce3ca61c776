# frozen_string_literal: true

require_relative "../rakelib/native_gem"

# Each way to install, from a copy of the gem's files, with the checkout out of reach.
RSpec.describe "Installing" do
  let(:gem_home) { path_to("gem home") }
  let(:environment) do
    { "GEM_HOME" => gem_home, "GEM_PATH" => gem_home, "RUBYLIB" => nil, "RUBYOPT" => nil, **quick_build }
  end
  # The installs share their unoptimized libraries. `rake compile` optimizes by the same Makefile.
  let(:quick_build) do
    { "CARGO_BUILD_BUILD_DIR" => "#{Helpers::ROOT}/tmp/installs", "CARGO_PROFILE_RELEASE_OPT_LEVEL" => "0",
      "CARGO_PROFILE_RELEASE_LTO" => "off", "CARGO_PROFILE_RELEASE_CODEGEN_UNITS" => "16" }
  end
  let(:count_words) { "p BloomFilter.new(100_000_000, 4, 1).add_lines(#{Helpers::WEB2.dump})" }
  let(:without_rust) { ENV["PATH"].split(":").reject { |folder| File.exist?("#{folder}/cargo") }.join(":") }

  let(:source) do
    path_to("source").tap do |copy|
      files = Gem::Specification.load("#{Helpers::ROOT}/bloomfilter.gemspec").files + %w[bloomfilter.gemspec]
      files.each do |file|
        FileUtils.install("#{Helpers::ROOT}/#{file}", FileUtils.mkdir_p(File.dirname("#{copy}/#{file}"))[0])
      end
    end
  end

  def shell(*command, chdir: directory, **variables)
    output, status = Open3.capture2e(environment.merge(variables.transform_keys(&:to_s)), *command, chdir:)
    status.success? ? output : raise("#{command.join(" ")} failed:\n#{output}")
  end

  def gem(...) = shell(RbConfig.ruby, "-rrubygems/gem_runner", "-e", "Gem::GemRunner.new.run(ARGV)", ...)

  def install(file, **options) = gem("install", "--local", "--no-document", "--install-dir", gem_home, file, **options)

  def expect_it_to_count(**variables)
    expect(shell(RbConfig.ruby, "-rsbloomfilter", "-e", count_words, **variables)).to eq "234937\n"
    expect(shell(RbConfig.ruby, "#{gem_home}/bin/sbloomfilter", "count", Helpers::WEB2, **variables)).to eq "234937\n"
    expect(shell(RbConfig.ruby, "-rbloomfilter", "-e", "p BloomFilter::Redis",
                 **variables)).to eq "BloomFilter::Redis\n"
  end

  it "works from the source gem, whatever cargo is set to build for, and leaves no build folder" do
    gem("build", "bloomfilter.gemspec", "--output", path_to("source.gem"), chdir: source)
    install("source.gem", CARGO_BUILD_TARGET: "wasm32-unknown-unknown")
    expect_it_to_count
    expect(Dir.glob("**/{target,spec,bench}", base: gem_home)).to be_empty
  end

  it "works from a native gem, with no Rust, and loads this Ruby's extension" do
    ours = $LOADED_FEATURES.grep(/sbloomfilter\.#{RbConfig::CONFIG["DLEXT"]}\z/).first
    built = NativeGem.build(Gem::Platform.local.to_s, directory) do |series|
      RUBY_VERSION.start_with?("#{series}.") ? ours : file_with("another Ruby's extension")
    end
    install(built, PATH: without_rust)
    expect_it_to_count(PATH: without_rust)
  end

  it "names the C library and the Rubies that each native gem is for" do
    NativeGem::TARGETS.each_key do |platform|
      built = NativeGem.build(platform, directory) { file_with("an extension") }
      metadata = Open3.capture2("tar", "xOf", built, "metadata.gz", binmode: true).first
      expect(built).to end_with "-#{platform}.gem"
      expect(Zlib.gunzip(metadata)).to include "platform: #{platform}\n"
      rubies = Gem::Package.new(built).spec.required_ruby_version
      expect(%w[3.0.7 3.1.0 4.0.9 4.1.0.preview1].select { rubies =~ Gem::Version.new(_1) }).to eq %w[3.1.0 4.0.9]
    end
  end

  it "puts the notice of each linked library into a native gem" do
    Gem::Package.new(NativeGem.build("x86_64-linux-gnu", directory) do
                       file_with("an extension")
                     end).extract_files(path_to("gem"))
    notices = File.read(path_to("gem/THIRD-PARTY-NOTICES.txt"), encoding: "UTF-8")
    expect(notices).to include("# magnus ", "# crc32fast ", "## zstd/LICENSE", "Copyright © WHATWG", "Meta Platforms")
    expect(notices).not_to include("# bindgen ", "# loom ", "# sbloomfilter", Dir.home)
  end

  it "defines no constant when its gemspec is loaded" do
    code = "Gem::Specification.load('bloomfilter.gemspec').then { print _1.version, defined?(BloomFilter) }"
    expect(shell(RbConfig.ruby, "-e", code, chdir: source)).to eq BloomFilter::VERSION
  end

  it "works from git, with Bundler.require" do
    shell("sh", "-c", "git init && git add . && git -c user.name=spec -c user.email=spec@example.com commit -m gem",
          chdir: source)
    file_with(%(gem "bloomfilter", git: "file://#{source}"\n), "Gemfile")
    with_bundler = { GEM_PATH: nil, BUNDLE_PATH: path_to("bundle") }
    shell(RbConfig.ruby, "-e", 'load Gem.bin_path("bundler", "bundle")', "install", **with_bundler)
    output = shell(RbConfig.ruby, "-rbundler", "-e", "Bundler.require; #{count_words}", **with_bundler)
    expect(output.lines.last).to eq "234937\n"
  end

  it "works the 2007 way" do
    shell("sh", "-c", '"$0" extconf.rb && make && make install DESTDIR="$1"', RbConfig.ruby, path_to("root"),
          chdir: "#{source}/ext/sbloomfilter")
    FileUtils.rm_rf(source)
    site = RbConfig::CONFIG.values_at("sitelibdir", "sitearchdir").map { |folder| "-I#{path_to("root")}#{folder}" }
    expect(shell(RbConfig.ruby, *site, "-rsbloomfilter", "-e", count_words)).to eq "234937\n"
  end

  it "asks rustc for a shared library on musl" do
    pretend = 'Object.send(:remove_const, :RUBY_PLATFORM); RUBY_PLATFORM = "x86_64-linux-musl"; load ARGV[0]'
    cargo = file_with(%(#!/bin/sh\necho "flags: $RUSTFLAGS; target: $CARGO_BUILD_TARGET."\n), "cargo")
    File.chmod(0o755, cargo)
    shell(RbConfig.ruby, "-e", pretend, "#{source}/ext/sbloomfilter/extconf.rb", CARGO: cargo, RUSTFLAGS: "-g")
    expect { shell("make", CARGO_BUILD_TARGET: "other") }
      .to raise_error(/^flags: -g -C target-feature=-crt-static; target: \.$/)
  end

  it "says what to install when cargo or libclang is missing" do
    extconf = [RbConfig.ruby, "#{source}/ext/sbloomfilter/extconf.rb"]
    expect { shell(*extconf, PATH: without_rust) }.to raise_error(/needs cargo.*Install Rust/)
    expect { shell(*extconf, LIBCLANG_PATH: directory) }.to raise_error(/needs libclang.*libclang-dev/)
  end
end
