# frozen_string_literal: true

class BloomFilter
  class Redis
    # Where everything lies in a shard's string, in bytes. The scripts get these constants too.
    # docs/format.md says what each field holds.
    module Layout
      # The header, which is the same in all of a filter's shards.
      HEADER_FIELDS = "a4 C C x2 a8 Q> Q> a128"
      ID_AT = 8
      PROGRESS_AT = ID_AT + 8
      TTL_AT = PROGRESS_AT + 8
      HEADER_SIZE = TTL_AT + 8 + 128

      # The rest of the head, which is each shard's own.
      COUNT_AT = HEADER_SIZE
      TURNS_AT = COUNT_AT + 4
      NAMESPACE_KEPT_AT = TURNS_AT + 12
      HEAD_SIZE = HEADER_SIZE + 32

      # Version 1.0 of the gem writes between the head and the bits, so nothing else can go there.
      BITS_AT = HEAD_SIZE + 8192

      # The receipts follow the bits. One holds a token, the turn in which it expires, and answers.
      TOKEN_SIZE = 12
      ANSWER_WORDS = 10
      ANSWERS_PER_WORD = 31
      RECEIPT_SIZE = TOKEN_SIZE + 4 + (4 * ANSWER_WORDS)
      BUCKET_SIZE = 8 * RECEIPT_SIZE
      # With the largest segment, this just fits in 2 MiB.
      FIRST_LEVEL_SIZE = 16 * BUCKET_SIZE
    end
    private_constant :Layout
  end
end
