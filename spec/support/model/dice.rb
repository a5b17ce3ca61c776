# frozen_string_literal: true

module Model
  # Random choices, for a class that has a @random.
  module Dice
    private

    def pick(*choices) = choices.sample(random: @random)

    def chance(probability) = @random.rand < probability
  end
end
