# frozen_string_literal: true

# Four forked workers crawl one made-up site and share one filter file, so that no page is
# fetched twice, even over a restart. The filter grows with the site. Each run stops after PAGES
# pages a worker. Run it again to resume.
#
#   ruby -Ilib examples/crawl_dedup.rb FILE [PAGES]

require "sbloomfilter"

WORKERS = 4
SITE_PAGES = 10_000

path = ARGV.fetch(0) { abort "usage: crawl_dedup.rb FILE [PAGES]" }
budget = Integer(ARGV.fetch(1, 1_000))

# Every worker comes across every link, each in an order of its own.
def links(worker) = Array.new(SITE_PAGES) { |page| "https://example.com/#{page}" }.shuffle(random: Random.new(worker))

$stdout.sync = true
BloomFilter::Scalable.open(path, capacity: 1000, error_rate: 1e-9) do |seen|
  warn "resuming with about #{seen.approximate_count} pages seen" unless seen.empty?
  WORKERS.times do |worker|
    fork do
      # At most one of the workers that race for a page is told that it is new.
      links(worker).lazy.select { |url| seen.add?(url) }.take(budget).each { |url| print "fetched #{url}\n" }
    end
  end
  abort "a worker failed" unless Process.waitall.all? { |_, status| status.success? }
  warn "about #{seen.approximate_count} of #{SITE_PAGES} pages seen"
end
