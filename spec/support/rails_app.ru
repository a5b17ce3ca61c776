# frozen_string_literal: true

# A Rails app with the database guard of the examples. APP_FOLDER has its database and its filter.

require "rails"
require "active_record/railtie"
require "action_controller/railtie"
require_relative "../../examples/email_guard"

FOLDER = ENV.fetch("APP_FOLDER")
ENV["DATABASE_URL"] = "sqlite3:#{FOLDER}/app.sqlite3?timeout=30000"

class App < Rails::Application
  config.root = FOLDER
  config.eager_load = true
  config.cache_classes = true
  config.secret_key_base = "test"
  config.logger = Logger.new("#{FOLDER}/log")
  config.hosts.clear
end
App.initialize!

class User < ActiveRecord::Base
  include EmailGuard
  self.email_filter_path = "#{FOLDER}/emails.bloom"
  alias_attribute :login, :email
  after_create { reload }
end

class UsersController < ActionController::API
  WRITES = {
    "save" => ->(email) { User.create!(email:) },
    "insert_all" => ->(email) { User.insert_all([{ "email" => email }, { "email" => nil }]) },
    "upsert_all" => ->(email) { User.upsert_all([{ id: User.create!.id, email: }]) },
    "update_column" => ->(email) { User.create!.update_column(:login, email) },
    "create_with" => ->(email) { User.create_with(email:).insert_all([{ id: nil }]) },
    "migrate" => ->(_) { User.connection.create_table(:users) { _1.string :email, index: true } },
    "rebuild" => ->(_) { User.rebuild_email_filter }
  }.freeze

  def write = WRITES.fetch(params[:how]).call(params[:email]).then { render plain: "done" }

  def known
    queries = 0
    count = ->(*, event) { queries += 1 if event[:name] == "User Exists?" && event[:binds].any? { _1.value == email } }
    known = ActiveSupport::Notifications.subscribed(count, "sql.active_record") { User.known?(email) }
    render json: [known, queries]
  end

  private

  def email = params[:email]
end

App.routes.draw do
  get "known" => "users#known"
  get ":how" => "users#write"
end

run App
