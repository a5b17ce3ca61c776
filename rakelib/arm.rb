# frozen_string_literal: true

require "etc"
require "shellwords"
require_relative "cross"

# Debian's arm64 Ruby, unpacked under tmp/cross and run by qemu.
module Arm
  extend Rake::FileUtilsExt

  TARGET = "aarch64-unknown-linux-gnu"
  PACKAGES = %w[ruby ruby-rspec].freeze

  class << self
    # The command that runs an AArch64 program.
    def qemu = ["qemu-aarch64", "-L", root]

    def ruby = "#{root}/usr/bin/ruby"

    private

    def root
      Cross.folder("arm64", File.read(__FILE__)) do |path|
        download("#{path}/apt").each { |package| sh "dpkg-deb", "--extract", package, path, verbose: false }
        rm_rf "#{path}/apt"
        emulate_ruby(path)
      end
    end

    # apt gets a state of its own, so the system's is untouched.
    def download(state)
      mkdir_p ["#{state}/lists/partial", "#{state}/archives/partial"]
      options = { "APT::Architecture" => "arm64", "APT::Architectures" => "arm64", "Dir::Cache" => state,
                  "Dir::State" => state, "Dir::State::status" => File::NULL, "APT::Sandbox::User" => Etc.getpwuid.name }
      apt = ["apt-get", "-qq", *options.map { |name, value| "-o#{name}=#{value}" }]
      sh(*apt, "update")
      sh(*apt, "install", "--download-only", "--no-install-recommends", *PACKAGES)
      Dir.glob("#{state}/archives/*.deb")
    end

    # A script takes the program's place, so that the processes that a spec starts are emulated too.
    # RbConfig.ruby names it, because Ruby finds its prefix from where it loaded rbconfig.rb.
    def emulate_ruby(root)
      program = File.realpath("#{root}/usr/bin/ruby")
      mv program, "#{program}.arm64"
      config = File.dirname(Dir.glob("#{root}/usr/lib/*/ruby/*/rbconfig.rb").first)
      command = ["qemu-aarch64", "-L", root, "#{program}.arm64", "-I#{config}"]
      File.write(program, %(#!/bin/sh\nexec #{command.shelljoin} "$@"\n), perm: 0o755)
    end
  end
end
