# frozen_string_literal: true

class BloomFilter
  class Redis
    # Where everything lies in a shard's string, in bytes. The scripts get these constants too.
    # docs/contributing/format.md says what each field holds.
    module Layout
      MAGIC = "SBFR"
      # Version 3 is compact, and is for roots and most shards. Version 2 has room for many writers from the start.
      COMPACT_VERSION = 3
      ROOMY_VERSION = 2
      # The most bytes of cells in a compact shard.
      COMPACT_SHARD = 1 << 20
      # A shard of at most this many bytes has small levels, and is made without asking whether the server has room.
      SMALL_SHARD = 1 << 16

      # The stamp: the magic, the version, whether the shard is ready, its table's id, and the epoch.
      STAMP_FIELDS = "a4 C C x2 H16 Q>"
      READY_AT = 5
      ID_AT = 8
      EPOCH_AT = 16
      STAMP_SIZE = Native::Remote::STAMP_SIZE

      # The rest of the head. The heartbeat and the manifest are the root's alone.
      SEGMENTS_AT = 32
      HEARTBEAT_AT = 40
      MANIFEST_SIZE_AT = 48
      # In version 3, the rest of a root is its manifest, and a shard has its first idempotency records here.
      COMPACT_HEAD_SIZE = 48
      COUNT_AT = Native::Remote::COUNT_AT
      INTERVALS_AT = COUNT_AT + 4
      HEAD_SIZE = 192
      ROOMY_CELLS_AT = Native::Remote.cells_at(ROOMY_VERSION)

      # The idempotency records follow the cells. One holds a request id, the interval in which it expires, and answers.
      REQUEST_ID_SIZE = 12
      ANSWER_WORDS = 10
      ANSWERS_PER_WORD = 31
      IDEMPOTENCY_RECORD_SIZE = REQUEST_ID_SIZE + 4 + (4 * ANSWER_WORDS)
      BUCKET_SIZE = 8 * IDEMPOTENCY_RECORD_SIZE
      # With the largest segment, this just fits in 2 MiB.
      FIRST_LEVEL_SIZE = 16 * BUCKET_SIZE
      COMPACT_LEVEL_SIZE = 2 * IDEMPOTENCY_RECORD_SIZE
      # In version 2, more idempotency records lie between the head and the cells, except in a root.
      SPARE_BUCKETS = 4
      SPARE_BUCKET_SIZE = ((ROOMY_CELLS_AT - HEAD_SIZE) / SPARE_BUCKETS).then { _1 - (_1 % IDEMPOTENCY_RECORD_SIZE) }
    end
    private_constant :Layout
  end
end
