# frozen_string_literal: true

class BloomFilter
  class Redis
    # Where everything lies in a shard's string, in bytes. The scripts get these constants too.
    # docs/format.md says what each field holds.
    module Layout
      MAGIC = "SBFR"
      VERSION = 2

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
      COUNT_AT = Native::Remote::COUNT_AT
      INTERVALS_AT = COUNT_AT + 4
      HEAD_SIZE = 192
      CELLS_AT = Native::Remote::CELLS_AT

      # The idempotency records follow the cells. One holds a request id, the interval in which it expires, and answers.
      REQUEST_ID_SIZE = 12
      ANSWER_WORDS = 10
      ANSWERS_PER_WORD = 31
      IDEMPOTENCY_RECORD_SIZE = REQUEST_ID_SIZE + 4 + (4 * ANSWER_WORDS)
      BUCKET_SIZE = 8 * IDEMPOTENCY_RECORD_SIZE
      # With the largest segment, this just fits in 2 MiB.
      FIRST_LEVEL_SIZE = 16 * BUCKET_SIZE
      # More idempotency records lie between the head and the cells, where only a root has its manifest.
      SPARE_BUCKETS = 4
      SPARE_BUCKET_SIZE = (CELLS_AT - HEAD_SIZE) / SPARE_BUCKETS / IDEMPOTENCY_RECORD_SIZE * IDEMPOTENCY_RECORD_SIZE
    end
    private_constant :Layout
  end
end
