# frozen_string_literal: true

# Writes a Makefile that builds the extension with cargo. mkmf knows only C, and the rb_sys gem
# would be the gem's one dependency.

require "rbconfig"
require "shellwords"

CONFIG = RbConfig::CONFIG
ROOT = File.expand_path("../..", __dir__)
LIBCLANG_PLACES = %w[/usr/lib* /usr/lib/*-linux-* /usr/lib/llvm*/lib* /usr/local/lib* /usr/local/llvm*/lib].freeze

def runs?(*command) = system(*command, out: File::NULL, err: File::NULL)

# Looks where bindgen does. On macOS it comes with the compiler.
def libclang?
  return true if RUBY_PLATFORM.include?("darwin")

  chosen = ENV.fetch("LIBCLANG_PATH", nil)
  return true if chosen ? File.file?(chosen) : runs?("llvm-config", "--libdir")

  places = chosen ? [chosen] : LIBCLANG_PLACES + ENV.fetch("LD_LIBRARY_PATH", "").split(":")
  places.any? { |place| Dir.glob("#{place}/libclang{,-[0-9]*}.so*").any? }
end

def quote(text) = Shellwords.escape(text).gsub("$", "$$")

def appended(variable, flags) = { variable => "#{ENV.fetch(variable, "")} #{flags}".strip }

cargo = ENV.fetch("CARGO", "cargo")
unless runs?(cargo, "--version")
  abort "sbloomfilter needs cargo, which is not on the PATH. Install Rust 1.89 or later: https://rustup.rs"
end
unless libclang?
  abort "sbloomfilter needs libclang. Install libclang-dev (Debian, Ubuntu) or clang-devel (Fedora), " \
        "or set LIBCLANG_PATH to its folder."
end
unless File.exist?(File.join(CONFIG["rubyhdrdir"], "ruby.h"))
  abort "sbloomfilter needs Ruby's headers. Install ruby-dev (Debian, Ubuntu) or ruby-devel (Fedora)."
end

library = "sbloomfilter.#{CONFIG["DLEXT"]}"
variables = { "RUBY" => RbConfig.ruby }
variables.update(appended("BINDGEN_EXTRA_CLANG_ARGS", "-idirafter #{"#{__dir__}/include".shellescape}"))

# The extension is for this Ruby, whichever target cargo is set to build for.
if RUBY_PLATFORM.include?("musl")
  # Without this, rustc makes no shared library. Bindgen needs it too, and would not get it if a target were named.
  variables.update(appended("RUSTFLAGS", "-C target-feature=-crt-static"))
elsif RUBY_PLATFORM.include?("darwin")
  # Under Rosetta, Ruby's processor is not cargo's.
  variables["CARGO_BUILD_TARGET"] = "#{RUBY_PLATFORM.include?("x86_64") ? "x86_64" : "aarch64"}-apple-darwin"
else
  variables["CARGO_BUILD_TARGET"] = IO.popen([cargo, "--version", "--verbose"], &:read)[/^host: (.+)/, 1]
end
built = File.join("target", *variables["CARGO_BUILD_TARGET"], "release", "libsbloomfilter.#{CONFIG["SOEXT"]}")
link_flags = RUBY_PLATFORM.include?("darwin") ? "-- -C link-arg=-Wl,-undefined,dynamic_lookup" : ""

# RubyGems passes one folder as both sitearchdir and sitelibdir. It has the Ruby files already.
File.write("Makefile", <<~MAKEFILE)
  sitearchdir = #{CONFIG["sitearchdir"]}
  sitelibdir = #{CONFIG["sitelibdir"]}

  .PHONY: all install clean

  all:
  \tenv -u CARGO_BUILD_TARGET #{variables.map { |name, value| "#{name}=#{quote(value)}" }.join(" ")} \\
  \t  #{quote(cargo)} rustc --release --locked --target-dir target \\
  \t  --manifest-path #{quote(File.join(__dir__, "Cargo.toml"))} #{link_flags}
  \trm -f #{library}
  \tcp #{built} #{library}

  #{library}:
  \t$(MAKE) all

  install: #{library}
  \tmkdir -p "$(DESTDIR)$(sitearchdir)/sbloomfilter" "$(DESTDIR)$(sitelibdir)"
  \tinstall -m 755 #{library} "$(DESTDIR)$(sitearchdir)/sbloomfilter"
  \ttest "$(sitelibdir)" = "$(sitearchdir)" || \\
  \t  (cd #{quote(File.join(ROOT, "lib"))} && tar cf - --exclude=#{library} .) | tar xof - -C "$(DESTDIR)$(sitelibdir)"
  \trm -rf target

  clean:
  \trm -rf target #{library}
MAKEFILE
