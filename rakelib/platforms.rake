# frozen_string_literal: true

require_relative "arm"
require_relative "cross"
require_relative "native_gem"

desc "Build the gems that need no Rust into pkg/, or only one platform's"
task "gem:native", [:platform] do |_, arguments|
  mkdir_p "pkg", verbose: false
  (arguments.platform ? [arguments.platform] : NativeGem::TARGETS.keys).each do |platform|
    target = NativeGem::TARGETS.fetch(platform) { abort "The platforms are #{NativeGem::TARGETS.keys.join(", ")}." }
    NativeGem.build(platform, "pkg") do |series|
      Cross.extension(target, "--package", "sbloomfilter", profile: "release", ruby: Cross.ruby(series))
    end
  end
end

desc "Run the Rust tests, the shared examples and the golden files on AArch64, under qemu"
task :arm do
  # Loom's orders are the same on every processor.
  extension = Cross.extension(Arm::TARGET, *TEST_TARGETS, "--lib", profile: "test")
  Cross.cargo("test", Arm::TARGET, *TEST_TARGETS, "--quiet", "--", "--skip", "races::",
              CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER: Arm.qemu.join(" "))

  # The specs load the lib/ beside them, which here has to hold the other extension.
  Dir.mktmpdir do |copy|
    cp_r %w[lib spec exe], copy, verbose: false
    cp extension, "#{copy}/lib/sbloomfilter/sbloomfilter.so", verbose: false
    sh Arm.ruby, *RSPEC, "-rspec_helper", "spec/kinds_spec.rb", "spec/format_spec.rb", chdir: copy
  end
end

desc "Lint and type-check the Rust code for macOS on AArch64"
task "lint:cross" do
  target = "aarch64-apple-darwin"
  # Nothing is linked or run, so the C libraries need no build, and this Ruby's headers can stand in for a Mac's.
  without_c = %w[zstd lzma].flat_map { ["--config", "target.#{target}.#{_1}.rustc-link-lib=[]"] }
  Cross.cargo("clippy", target, *without_c, *%w[--workspace --all-targets --profile test -- -D warnings],
              RBCONFIG_target_os: "darwin")
end

desc "Count the instructions of NEON and of the portable code, under qemu"
task "bench:arm" do
  target = NativeGem::TARGETS.fetch("aarch64-linux-gnu")
  Cross.cargo("zigbuild", target, "--release", "--package", "sbloomfilter-core", "--example", "probes")
  ruby "bench/instructions.rb", *Arm.qemu, "#{Cross::HOME}/target/#{Arm::TARGET}/release/examples/probes"
end
