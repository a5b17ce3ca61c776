# frozen_string_literal: true

require "rake"

# Runs cargo for other platforms, with tools that it installs under tmp/cross on first use.
# Zig compiles the C code and links, since it brings the C library of each platform.
module Cross
  extend Rake::FileUtilsExt

  ROOT = File.dirname(__dir__)
  HOME = "#{ROOT}/tmp/cross".freeze
  TOOLS = "#{__dir__}/cross-tools.yml".freeze

  # conda-forge has no standard library for musl, and by default rustc makes no shared library there.
  MUSL = { RUSTC_BOOTSTRAP: "1", CARGO_UNSTABLE_BUILD_STD: "std", RUSTFLAGS: "-Ctarget-feature=-crt-static" }.freeze

  class << self
    # Builds the extension, and returns its path. The target may end in a version of glibc.
    #
    # The Ruby that gives its headers is always this machine's. What the binding takes from them
    # is the same on every 64-bit, little-endian Linux.
    def extension(target, *options, profile:, ruby: RbConfig.ruby)
      cargo("zigbuild", target, "--profile", profile, *options, ruby:)
      "#{HOME}/target/#{target[/[^.]+/]}/#{profile.sub("test", "debug")}/libsbloomfilter.so"
    end

    def cargo(command, target, *arguments, ruby: RbConfig.ruby, **variables)
      variables = { PATH: "#{tools}/bin:#{ENV.fetch("PATH")}", CARGO_TARGET_DIR: "#{HOME}/target", RUBY: ruby,
                    CARGO_ZIGBUILD_CACHE_DIR: "#{HOME}/zig", ZIG_GLOBAL_CACHE_DIR: "#{HOME}/zig", **variables }
      variables.update(MUSL) if target.end_with?("musl")
      # From the root, Zig would give bindgen relative paths to its headers.
      sh(variables.transform_keys(&:to_s), "#{tools}/bin/cargo-zigbuild", command, "--locked", "--target", target,
         *arguments, chdir: "#{ROOT}/ext", verbose: false)
    end

    def ruby(series) = "#{conda("ruby-#{series}", "--channel", "conda-forge", "ruby=#{series}")}/bin/ruby"

    # A folder that the block fills, unless an earlier run did so to the end from the same recipe.
    def folder(name, recipe)
      path = "#{HOME}/#{name}"
      return path if File.exist?("#{path}/.recipe") && File.read("#{path}/.recipe") == recipe

      rm_rf path
      yield path
      File.write("#{path}/.recipe", recipe)
      path
    end

    private

    def tools = conda("tools", "--file", TOOLS, recipe: File.read(TOOLS))

    def conda(name, *packages, recipe: packages.join(" "))
      folder(name, recipe) { |path| sh "micromamba", "create", "--quiet", "--yes", "--prefix", path, *packages }
    end
  end
end
