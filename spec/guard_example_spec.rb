# frozen_string_literal: true

require "net/http"
require_relative "support/redis_server"

# Debian's Rails and Puma are installed for Debian's Ruby.
RSpec.describe "The database guard, in a Rails app under Puma", :slow, unless: ENV.key?("SECOND_RUBY") do
  let(:port) { RedisServer.free_port }
  let(:writes) { %w[save insert_all upsert_all update_column create_with] }
  let!(:puma) do
    environment = { "APP_FOLDER" => directory, "RUBYLIB" => "#{Helpers::ROOT}/lib" }
    spawn(environment, "puma", "--preload", "-w", "2", "-t", "1:1", "-b", "tcp://127.0.0.1:#{port}",
          "#{__dir__}/support/rails_app.ru", chdir: directory, out: File::NULL)
  end

  # The app has booted on a database with no table.
  before do
    RedisServer.wait_until { outcome { TCPSocket.open("127.0.0.1", port) { true } } == true }
    get("migrate")
  end

  after { Process.kill(:TERM, puma) && Process.wait(puma) }

  def get(path, email = nil)
    response = Net::HTTP.new("127.0.0.1", port, nil).get("/#{path}?#{URI.encode_www_form({ email: }.compact)}")
    response.code == "200" ? response.body : raise(File.read(path_to("log"))[/FATAL.{0,900}/m])
  end

  def known(email) = JSON.parse(get("known", email))

  it "finds what each kind of write has stored while it is rebuilt, and asks nothing for other emails" do
    writers = writes.map { |how| Thread.new { keys(25, how).reject { get(how, _1) && known(_1).first } } }
    get("rebuild") while writers.any?(&:alive?)
    expect(writers.flat_map(&:value)).to be_empty
    expect(writes.flat_map { keys(25, _1) }.map { known(_1) }.uniq).to eq [[true, 1]]
    expect([known("nobody"), known(nil).first]).to eq [[false, 0], true]
  end

  it "asks the database while the filter is damaged, and fills a new one once that is deleted" do
    get("save", "ada")
    File.truncate(path_to("emails.bloom"), 100)
    sleep 1.1
    expect(Array.new(6) { [known("ada"), known("nobody")] }.uniq).to eq [[[true, 1], [false, 1]]]
    File.delete(path_to("emails.bloom"))
    RedisServer.wait_until { known("nobody") == [false, 0] }
    expect(known("ada")).to eq [true, 1]
  end
end
