# frozen_string_literal: true

require "fileutils"
require "rubygems/package"
require "tmpdir"
require_relative "notices"

# A gem that holds the extension, built for each series of Ruby, in place of its source.
module NativeGem
  ROOT = File.dirname(__dir__)

  NOTICES = "THIRD-PARTY-NOTICES.txt"

  RUBIES = %w[3.1 3.2 3.3 3.4 4.0].freeze

  # Each platform's target, with the oldest glibc that its gem runs on.
  TARGETS = {
    "x86_64-linux-gnu" => "x86_64-unknown-linux-gnu.2.28",
    "aarch64-linux-gnu" => "aarch64-unknown-linux-gnu.2.28",
    "x86_64-linux-musl" => "x86_64-unknown-linux-musl"
  }.freeze

  class << self
    # Writes the gem into the folder, and returns its path. The block gives each Ruby's extension.
    def build(platform, folder)
      spec = specification(platform)
      path = File.expand_path(spec.file_name, folder)
      suffix = spec.platform.os == "darwin" ? "bundle" : "so"
      Dir.mktmpdir do |stage|
        spec.files.each { |file| copy("#{ROOT}/#{file}", "#{stage}/#{file}") }
        extensions = RUBIES.to_h { |series| [series, "lib/sbloomfilter/#{series}/sbloomfilter.#{suffix}"] }
        extensions.each { |series, file| copy(yield(series), "#{stage}/#{file}") }
        File.write("#{stage}/#{NOTICES}", notices)
        spec.files += [*extensions.values, NOTICES]
        Dir.chdir(stage) { Gem::Package.build(spec, false, false, path) }
      end
      path
    end

    private

    def notices = @notices ||= Notices.text(TARGETS.values.map { _1[/[^.]+/] })

    def specification(platform)
      Gem::Specification.load("#{ROOT}/bloomfilter.gemspec").dup.tap do |spec|
        # Given a String, RubyGems before 3.3.22 would drop "-gnu", and Alpine would take the gem too.
        spec.platform = Gem::Platform.new(platform.split("-"))
        spec.required_ruby_version = [">= #{RUBIES.first}", "< #{RUBIES.last.succ}.dev"]
        spec.extensions = []
        spec.files = spec.files.grep_v(%r{\A(ext/|Cargo)})
      end
    end

    def copy(file, destination)
      FileUtils.mkdir_p(File.dirname(destination))
      FileUtils.cp(file, destination, preserve: true)
    end
  end
end
