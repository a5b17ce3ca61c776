# frozen_string_literal: true

module Model
  # A crowd adds keys to a filter. Each key goes to one worker, or to all of them if the keys are +shared+.
  class Race
    # Each gives the keys that it won.
    WAYS = {
      add?: ->(filter, keys) { keys.select { filter.add?(_1) } },
      add_new: ->(filter, keys) { filter.add_new(keys) },
      add_lines: lambda do |filter, keys|
        [].tap { |won| filter.add_lines(StringIO.new(keys.join("\n"))) { won << Integer(_1) } }
      end
    }.freeze

    attr_reader :keys

    # Each worker adds +count+ keys.
    def initialize(random, count, shared:, ways: WAYS)
      @random = random
      @keys = random.rand(2**40).then { [*_1...(_1 + (shared ? count : count * Crowd::SIZE))] }
      @plans = keys.each_slice(count).cycle.first(Crowd::SIZE).map do |list|
        [ways.values.sample(random:), list.each_slice([5, 100, 2000].sample(random:))]
      end
    end

    # Gives the keys that did not have exactly one winner. One more process repeats the block meanwhile.
    def run(filter, &chore)
      results = Crowd.new(@random, chore:).run do |worker|
        way, batches = @plans[worker]
        batches.map { attempt(way, filter, _1) }
      end
      won, excused = results.flatten(1).transpose.map(&:flatten)
      { no_winner: keys - won - excused, several_winners: won.tally.select { |_, winners| winners > 1 }.keys }
    end

    private

    # Gives the keys that were won, and those that need no winner. In Redis, an add that is paused from one rebuild
    # to the end of the next may raise, with its keys added.
    def attempt(way, filter, batch)
      [way.call(filter, batch), []]
    rescue BloomFilter::Error => e
      raise unless filter.is_a?(BloomFilter::Redis) && e.instance_of?(BloomFilter::Error) && e.message[/rebuil/]

      [attempt(way, filter, batch).first, batch]
    end
  end
end
