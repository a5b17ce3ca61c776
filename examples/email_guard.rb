# frozen_string_literal: true

require "active_record"
require "sbloomfilter"

# Lets a model with an email column tell with no query that an email is unknown.
#
#   class User < ApplicationRecord
#     include EmailGuard
#     self.email_filter_path = Rails.root.join("storage/emails.bloom")
#   end
#
# It sees save, update_column, and the model's insert_all and upsert_all. It cannot see update_all, raw SQL,
# fixtures, a column's default, triggers, a restored database or other programs. From Rails 7.2 on, it also cannot
# see insert and upsert, or the bulk calls of a relation. Call rebuild_email_filter after those, and keep the
# unique index. A file serves one machine, so for several open a BloomFilter::Redis instead.
#
# If the file is damaged, known? asks the database, and writes raise until you delete the file.
module EmailGuard
  extend ActiveSupport::Concern

  # ActiveRecord tells this how a transaction has ended, as it tells the records in it.
  AfterCommit = Struct.new(:action) do
    def committed!(**) = action.call

    def before_committed! = nil

    def rolledback!(**) = nil

    def trigger_transactional_callbacks? = true
  end

  included do
    class_attribute :email_filter_path
    # An after_save sees what every callback has made of the email, and still comes before the commit.
    after_save { self.class.remember([email]) if has_attribute?(:email) }
  end

  # What the model itself gains.
  module ClassMethods
    def known?(email) = maybe_known?(email) && exists?(email:)

    def rebuild_email_filter = email_filter.rebuild { |fresh| fill(fresh) }

    %i[insert_all insert_all! upsert_all].each do |name|
      define_method(name) do |rows, **options|
        remember([*rows, scope_attributes].map { |row| email_in(row) }) { super(rows, **options) }
      end
    end

    # Adds before the commit, so that no one finds the row but not the key. Adds again after it, for a
    # rebuild that began in between and whose scan missed the row.
    def remember(emails)
      keys = emails.filter_map { |email| key_of(email) }
      add = -> { email_filter.add_all(keys) }
      add.call
      result = yield if block_given?
      connection.transaction_open? ? connection.add_transaction_record(AfterCommit.new(add)) : add.call
      result
    end

    def email_in(attributes) = attributes.transform_keys { attribute_aliases[_1.to_s] || _1.to_s }["email"]

    # It is opened at its first use, so the app boots before its table exists.
    def email_filter
      @email_filter ||= BloomFilter.open(email_filter_path, capacity: 100_000, on_full: :grow, populate: method(:fill),
                                                            ignore_case: true, trim: true)
    end

    private

    def key_of(email) = type_for_attribute("email").cast(email)

    def fill(filter)
      uncached { base_class.unscoped.in_batches { |batch| filter.add_all(batch.pluck(:email).compact) } }
    end

    def maybe_known?(email)
      key_of(email).then { |key| key.nil? || email_filter.include?(key) }
    rescue BloomFilter::Error, SystemCallError, IOError => e
      logger&.warn("Asking the database, as the email filter failed: #{e.message}")
      @email_filter = nil
      true
    end
  end

  def update_columns(attributes) = self.class.remember([self.class.email_in(attributes)]) { super }
end
