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
  # Both commands take the same targets, so that the second builds nothing. loom does not run real atomics.
  targets = %w[--workspace --tests]
  extension = Cross.extension(Arm::TARGET, *targets, "--lib", profile: "emulated")
  Cross.cargo("test", Arm::TARGET, *targets, "--profile", "emulated", "--quiet", "--", "--skip", "races::",
              CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER: Arm.qemu.join(" "))

  # The specs load the lib/ beside them, which here has to hold the other extension.
  Dir.mktmpdir do |copy|
    cp_r %w[lib spec exe], copy, verbose: false
    cp extension, "#{copy}/lib/sbloomfilter/sbloomfilter.so", verbose: false
    sh Arm.ruby, *RSPEC, "-rspec_helper", "--tag", "~slow", "spec/kinds_spec.rb", "spec/format_spec.rb", chdir: copy
  end
end

desc "Lint and type-check the Rust code for AArch64 Linux and macOS"
task "lint:cross" do
  arguments = %w[--workspace --all-targets --profile emulated -- -D warnings]
  Cross.cargo("clippy", Arm::TARGET, *arguments)
  # Nothing is linked or run, so this Ruby's headers can stand in for a Mac's.
  Cross.cargo("clippy", "aarch64-apple-darwin", *arguments, RBCONFIG_target_os: "darwin")
end

desc "Count the instructions of NEON and of the portable code, under qemu"
task "bench:arm" do
  target = NativeGem::TARGETS.fetch("aarch64-linux-gnu")
  Cross.cargo("zigbuild", target, "--release", "--package", "sbloomfilter-core", "--example", "probes")
  ruby "bench/instructions.rb", *Arm.qemu, "#{Cross::HOME}/target/#{Arm::TARGET}/release/examples/probes"
end
