# frozen_string_literal: true

require_relative "../support/soak"
require_relative "../support/model/checker"

RSpec.describe BloomFilter, "under random calls" do
  # Random keys are often no UTF-8, which gets a warning.
  around do |example|
    verbose = $VERBOSE
    $VERBOSE = nil
    example.run
  ensure
    $VERBOSE = verbose
  end

  let!(:checker) { Model::Checker.new(directory) }

  after { checker.stop }

  %i[fixed scalable counting expiring].each do |kind|
    it "answers as the model does in memory, in a file and in Redis, when it is #{kind}" do
      each_seed(20) do |random|
        fault = checker.check(Model::Script.new(kind, random))
        expect(fault).to be_nil, fault
      end
    end
  end
end
