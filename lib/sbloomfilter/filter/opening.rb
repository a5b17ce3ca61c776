# frozen_string_literal: true

require_relative "../base/reentry"
require_relative "../base/request"
require_relative "filling"

class BloomFilter
  # Finds a stored filter or creates it, and holds it to a Request. Callers that race end with one filter.
  #
  # The subclass for each place has these methods:
  #
  # [attach] The stored filter, or nil if it is missing and the request can create it.
  # [create] Makes an empty filter, unless another caller is quicker.
  # [create_filled] The same, but yields it first. It may return the filter, which spares +attach+.
  # [name] What to call the filter in a message.
  # [config_of(filter)] The config as it was at the last call.
  # [rebuild_under_way(filter)] What a caller that is rebuilding the filter holds, for Reentry.
  class Opening
    # Seconds before the next look, while another caller fills the filter.
    POLL = 0.02

    def initialize(request)
      @request = request
    end

    # Returns the filter.
    def call
      filter = find_or_create { |filled| return filled }
      wait_for(rebuild_under_way(filter)) until meet_target(filter)
      filter.on_full = @request.on_full if @request.on_full && @request.on_full != config_of(filter).to_h[:on_full]
      filter
    end

    private

    def find_or_create
      loop do
        filter = attach
        return filter if filter

        next create unless @request.populate

        filter = create_filled { |empty| Filling.run(empty) { @request.populate.call(empty) } }
        yield filter if filter
      end
    end

    def shortfall(config) = @request.shortfall(config).then { |keywords| keywords unless keywords.empty? }

    # Rebuilds a filter that is weaker than the request. False while another caller is rebuilding it.
    def meet_target(filter) = shortfall(config_of(filter)) ? rebuild(filter) : true

    def rebuild(filter)
      filter.__send__(:try_rebuild, method(:shortfall)) { |replacement| @request.populate.call(replacement) }
    end

    def wait_for(rebuild)
      raise IOError, "#{name}: this thread is filling the filter" if Reentry.deadlock?(rebuild)

      sleep POLL
      nil
    end
  end
  private_constant :Opening
end
