# frozen_string_literal: true

require "json"
require "open3"

# The licences of the crates that the lock file links into the extension, and of the C code inside them.
module Notices
  ROOT = File.dirname(__dir__)

  LICENCE_FILE = /\A(licen[cs]e|copying|copyright|notice|unlicense)/i

  INTRODUCTION = <<~TEXT
    The extensions in this gem contain the libraries below. Where one offers a choice of licences, all of them are shown.
    They also contain Rust's standard library, which is copyright The Rust Project Contributors, under MIT OR Apache-2.0.
  TEXT

  class << self
    def text(targets) = [INTRODUCTION, *linked_crates(targets).map { |crate| section(crate) }].join("\n")

    private

    def linked_crates(targets)
      tree = cargo(*%w[tree --package sbloomfilter --edges normal,no-proc-macro --prefix none], *targets.map do
                                                                                                  "--target=#{_1}"
                                                                                                end)
      linked = tree.scan(/^(\S+) v(\S+)/)
      metadata = JSON.parse(cargo(*%w[metadata --format-version 1], *targets.map { "--filter-platform=#{_1}" }))
      metadata["packages"].select { |crate| crate["source"] && linked.include?(crate.values_at("name", "version")) }
    end

    def section(crate)
      folder = File.dirname(crate["manifest_path"])
      files = Dir.glob("{*,*/*}", base: folder).select do
        File.basename(_1).match?(LICENCE_FILE) && File.file?("#{folder}/#{_1}")
      end
      texts = files.map { |file| "## #{file}\n\n#{File.read("#{folder}/#{file}", encoding: "UTF-8")}" }
      ["# #{crate["name"]} #{crate["version"]}, under #{crate["license"]}\n", *texts].join("\n")
    end

    def cargo(*arguments)
      output, status = Open3.capture2(ENV.fetch("CARGO", "cargo"), *arguments, "--locked", "--quiet", chdir: ROOT)
      status.success? ? output.force_encoding("UTF-8") : raise("cargo #{arguments.first} failed")
    end
  end
end
