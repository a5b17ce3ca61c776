# frozen_string_literal: true

# A shared filter guards an ActiveRecord model in forked workers: an email that is surely unknown
# costs no query. The parent rebuilds the filter again and again while the workers write.
#
#   ruby -Ilib examples/active_record_guard.rb

require "tmpdir"
require_relative "email_guard"

FOLDER = Dir.mktmpdir
DATABASE = { adapter: "sqlite3", database: "#{FOLDER}/app.sqlite3", timeout: 30_000 }.freeze

ActiveRecord::Base.establish_connection(DATABASE)
ActiveRecord::Base.connection.execute("PRAGMA journal_mode = WAL")
ActiveRecord::Base.connection.create_table(:users) { |table| table.string :email, index: true }

# A user, whose email is always in the filter.
class User < ActiveRecord::Base
  include EmailGuard
  self.email_filter_path = "#{FOLDER}/emails.bloom"
end

User.insert_all(Array.new(2000) { |id| { email: "early#{id}@example.com" } })
EMAILS = User.email_filter

ActiveRecord::Base.connection_pool.disconnect!
workers = Array.new(3) do |worker|
  pid = fork do
    emails = Array.new(200) { |id| "worker#{worker}-#{id}@example.com" }
    emails.each_with_index do |email, id|
      User.create!(email:)
      unless User.known?(email) && EMAILS.superset?(emails.first(id)) && User.known?("early#{id}@example.com")
        abort "lost a key"
      end
    end
  end
  Process.detach(pid)
end

rebuilds = (1..).find do
  User.rebuild_email_filter
  workers.none?(&:alive?)
end
abort "a worker failed" unless workers.map(&:value).all?(&:success?)

puts "users:           #{User.count}"
puts "rebuilds:        #{rebuilds}"
puts "false negatives: #{EMAILS.reject_included(User.pluck(:email)).size}"
puts "queries saved:   #{EMAILS.reject_included(1..10_000).size} of 10000"
EMAILS.close
FileUtils.remove_entry(FOLDER)
