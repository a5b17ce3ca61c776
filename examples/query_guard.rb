# frozen_string_literal: true

# A filter of user names in front of a database. Names that are surely free cost no query.
#
#   ruby -Ilib examples/query_guard.rb

require "sqlite3"
require "sbloomfilter"

# The table of users. It counts the lookups that it is asked for.
class Users
  attr_reader :queries

  def initialize(names)
    @queries = 0
    @database = SQLite3::Database.new(":memory:")
    @database.execute("CREATE TABLE users (name TEXT PRIMARY KEY)")
    @database.transaction { names.each { |name| @database.execute("INSERT INTO users VALUES (?)", [name]) } }
  end

  def names = @database.execute("SELECT name FROM users").flatten

  def taken?(name)
    @queries += 1
    !@database.get_first_value("SELECT 1 FROM users WHERE name = ?", [name]).nil?
  end
end

users = Users.new(Array.new(20_000) { |id| "user#{id}" })
filter = BloomFilter.new(capacity: 20_000, error_rate: 0.01)
filter.add_all(users.names)

random = Random.new(1)
wanted = Array.new(50_000) { "user#{random.rand(200_000)}" }

# "Maybe" is not "taken": the database has the last word.
guarded = wanted.select { |name| filter.include?(name) && users.taken?(name) }
queries = users.queries
unguarded = wanted.select { |name| users.taken?(name) }

puts "lookups:        #{wanted.size}"
puts "names taken:    #{guarded.size}"
puts "queries saved:  #{wanted.size - queries}"
puts "queries wasted: #{queries - guarded.size}"
puts "same answers:   #{guarded == unguarded}"
exit guarded == unguarded
