# frozen_string_literal: true

require "fileutils"
require "json"
require "open3"
require "pathname"
require "set"
require "stringio"
require "timeout"
require "tmpdir"
require "yaml"
require "zlib"

require_relative "support/type_checker" if ENV.key?("CHECK_TYPES")
require "sbloomfilter"

require_relative "support/helpers"
require_relative "support/processes"

RSpec.configure do |config|
  config.disable_monkey_patching!
  config.shared_context_metadata_behavior = :apply_to_host_groups
  # Some files are wholly slow, or need Debian's Ruby.
  config.fail_if_no_examples = ENV.key?("SLOW") && !ENV.key?("SECOND_RUBY")
  config.filter_run_excluding :slow unless ENV.key?("SLOW")
  config.filter_run_excluding :linux unless RUBY_PLATFORM.include?("linux")
  config.include Helpers
  config.include Processes
  config.after { FileUtils.rm_rf(@directory) if @directory }

  case ENV.fetch("GC_MODE", nil)
  when "stress"
    config.around do |example|
      # 1 asks for a minor collection at every allocation. Major ones would take hours.
      GC.stress = 1
      example.run
    ensure
      GC.stress = false
    end
  when "compact"
    GC.auto_compact = true
    config.before { GC.compact }
  end
end

# These come last, as the setting for shared contexts applies only to later ones.
require_relative "support/any_filter"
require_relative "support/batches"
require_relative "support/lasting_filter"
require_relative "support/line_calls"
require_relative "support/local_filter"
