# frozen_string_literal: true

require_relative "operation"

# The operations on a file that the specs cut short. Their steps are methods of User.

growing = Syscalls::KINDS - [BloomFilter::Counting]
expiring = [BloomFilter::Expiring]
in_use = %i[open add flush fill]
sealed = %i[open fill close]
grown = %i[open grow flush]

Syscalls.operation("create", from: [], alone: true) do
  open
  fill
  flush
end

Syscalls.operation("populate", from: [], alone: true, populated: true) do
  open
  flush
end

Syscalls.operation("open of a sealed file", from: sealed, alone: true) do
  open
  fill
end

Syscalls.operation("open of an unsealed file", from: [[:abandon, *in_use]], alone: true) do
  open
  add
end

{
  "one-line" => BloomFilter, "scalable" => BloomFilter::Scalable, "counting" => BloomFilter::Counting,
  "expiring" => BloomFilter::Expiring, "mapped-scalable" => BloomFilter::Scalable,
  "mapped-expiring" => BloomFilter::Expiring
}.each do |name, kind|
  Syscalls.operation("open of the golden #{name} file", from: [[:copy_golden, name]], kinds: [kind], alone: true) do
    open
    add
  end
end

Syscalls.operation("adds and a flush", from: %i[open add flush]) do
  fill
  flush
  fill
end

Syscalls.operation("add_lines", from: in_use) do
  add_lines
  flush
end

Syscalls.operation("delete", from: %i[open fill fill flush], kinds: [BloomFilter::Counting], no_rebuild: true) do
  delete
  flush
end

Syscalls.operation("growth", from: in_use, kinds: growing, migrates: true) do
  grow
  flush
end

Syscalls.operation("a batch that adds many layers", from: in_use, kinds: [BloomFilter::Scalable],
                                                    sizes: [[100, 1e-6]], migrates: true) do
  add(15_000)
  flush
end

Syscalls.operation("change of period", from: in_use, kinds: expiring, migrates: true) do
  4.times do |period|
    wait(0.5)
    fill
    flush if period.odd?
  end
end

Syscalls.operation("expiry of layers", from: grown, kinds: expiring, migrates: true) do
  wait(2)
  add
  flush
end

Syscalls.operation("reuse of expired layers", from: [*grown, [:wait, 2], :add], kinds: expiring, migrates: true) do
  grow
  flush
end

Syscalls.operation("reuse of cleared layers", from: [*grown, :clear], kinds: growing, migrates: true) do
  grow
  flush
end

Syscalls.operation("on_full=", from: in_use, kinds: [BloomFilter, BloomFilter::Expiring]) do
  filter.on_full = :grow
  flush
end

# An expiring filter's first add after a clear starts a period.
{ "one table" => Syscalls::KINDS - expiring, "an expiring filter" => expiring }.each do |subject, kinds|
  Syscalls.operation("clear of #{subject}", from: in_use, kinds:, migrates: kinds == expiring) do
    clear
    add
    flush
  end
end

Syscalls.operation("clear of layers", from: grown, kinds: growing, migrates: true) do
  clear
  add
  flush
end

Syscalls.operation("merge of one table", from: in_use, kinds: Syscalls::KINDS - expiring, refusable: true) do
  merge(filter.capacity / 3)
  flush
end

Syscalls.operation("merge of layers", from: in_use, kinds: [BloomFilter::Scalable],
                                      migrates: true, refusable: true) do
  merge(filter.capacity * 2)
  flush
end

Syscalls.operation("rebuild by the only writer", from: in_use, alone: true, no_rebuild: true) do
  rebuild
  flush
end

Syscalls.operation("rebuild among writers", from: in_use, no_rebuild: true) do
  other = open_handle
  rebuild do
    add(handle: other)
    flush(handle: other)
    add(handle: other)
  end
  add(handle: other)
  flush(handle: other)
end

Syscalls.operation("close by the last writer", from: in_use, alone: true) { close }
Syscalls.operation("close after growth", from: %i[open add flush grow], kinds: growing) { close }

Syscalls.operation("collection of the last writer", from: in_use, alone: true) { collect }

Syscalls.operation("reload", from: [*in_use, :replace], alone: true) do
  filter.reload
  add
  flush
end

Syscalls.operation("save to a new path", from: [], alone: true, refusable: true) { save }
Syscalls.operation("save over a file", from: sealed, alone: true, refusable: true) { save }
Syscalls.operation("update", from: sealed, alone: true, refusable: true) { update }
