"""Reads a stored filter by docs/contributing/format.md alone, with no code in common with the gem.

Usage: reader.py FILE < keys. Prints the keys that the filter may hold. It takes each key
as the bytes that are hashed, and so applies no key rule.
"""

import struct
import sys
import zlib

import xxhash

GOLDEN = 0x9E3779B97F4A7C15
MASK = 2**64 - 1

data = open(sys.argv[1], "rb").read()
magic, version, kind, hash_code, _, table_count, header_crc, seed, _, _, _, latest, seal = struct.unpack_from(
    "<7s5BIQQddq8s", data
)
assert magic == b"\x89SBLOOM" and version in (1, 2, 3)
places = [(64 + 64 * i) for i in range(table_count)]
if version == 1:
    covered, appended, sealed = b"".join(data[at : at + 56] for at in places), 0, seal != b"UNSEALED"
else:
    covered, appended, sealed = seal[1:4] + b"".join(data[at : at + 32] for at in places), seal[1], seal[:1] != b"U"
assert header_crc == zlib.crc32(data[:12] + data[16:56] + covered)

cell_bits = 4 if kind == 3 else 1
per_word = 64 // cell_bits
tables, contents, notes, checksum = [], b"", b"", seal[4:]
end = 64 + 64 * table_count
for index in range(table_count + appended):
    if index >= table_count:
        places.append(-(-end // 64) * 64)
        end = places[index] + 64
    record = data[places[index] : places[index] + 64]
    if record[:8] == bytes(8):
        assert version == 3
        end, checksum = end + 4096, record[32:36]
        continue
    m, k, width, segments, _, period, second, third = struct.unpack_from("<QIIQQqQQ", record)
    assert index < table_count or second == zlib.crc32(record[:32])
    size = -(-m // per_word) * 8
    cells, end = data[end : end + size], end + size
    notes += record[32:56]
    if index >= (3 if kind == 4 else 1) and third == 1:
        continue
    contents += cells
    if kind != 4 or abs(latest - period) < 3:
        tables.append((m, k, width, segments, cells))
if sealed:
    assert end == len(data) and seal.startswith(b"DONE" if version == 1 else b"S")
    assert checksum == struct.pack("<I", zlib.crc32(contents if version == 1 else contents + notes))


def fold(a, b):
    return (a * b >> 64) ^ (a * b & MASK)


def scale(number, size):
    return number * size >> 64


def digest(key):
    if hash_code == 2:
        return divmod(xxhash.xxh3_128_intdigest(key, seed), 2**64)
    low = xxhash.xxh3_64_intdigest(key, seed)
    return fold(low, GOLDEN), low


def drawn(high, low, i):
    x = (low + i * (high | 1)) & MASK
    return fold(x, x ^ GOLDEN)


def ribbon_holds(key, k, cells):
    def word(at):
        return int.from_bytes(cells[8 * at : 8 * at + 8], "little")

    (high, low), at = digest(key), 0
    while word(at):
        blocks, narrow, shard_bits = word(at) % 2**28, (word(at) >> 28) % 2**28, word(at) >> 56
        thresholds = -(-blocks // 32)
        size = thresholds + blocks * k - narrow
        shard = at + 1 + scale(high, 2**shard_bits) * size
        start = scale((high << shard_bits) & MASK, (blocks - 1) * 64)
        threshold = cells[8 * shard + start // 256]
        if threshold == 0 or start % 256 > threshold:
            block = start // 64
            first, width = shard + thresholds + block * k - min(block, narrow), k - (block < narrow)
            rows = (drawn(high, low, 1) | 1) << start % 64
            sums = [bin((word(first + c) | word(first + width + c) << 64) & rows).count("1") for c in range(width)]
            return all(total % 2 == (low >> c) % 2 for c, total in enumerate(sums))
        high, at = drawn(high, low, 2), at + 1 + 2**shard_bits * size
    return False


def positions(key, m, k, width, segments):
    if hash_code == 3:
        return [(zlib.crc32(key, ~(seed + i) & 0xFFFFFFFF) ^ 0xFFFFFFFF) % m for i in range(k)]
    high, low = digest(key)

    def draw(i):
        return drawn(high, low, i)

    if width == 0:
        return [scale(draw(i), m) for i in range(k)]
    blocks = m // (width * per_word)
    each = blocks // segments
    probes = [(scale(low, blocks), high)]
    probes += [(scale(low, segments) * each + scale(draw(2 * j), each), draw(2 * j + 1)) for j in range(1, k // width)]
    return [(block * width + w) * per_word + (pattern >> 8 * w) % per_word for block, pattern in probes for w in range(width)]


def holds(key, m, k, width, segments, cells):
    if kind == 5:
        return ribbon_holds(key, k, cells)
    return all(cells[at * cell_bits // 8] >> (at * cell_bits % 8) & (2**cell_bits - 1) for at in positions(key, m, k, width, segments))


for key in sys.stdin.buffer.read().splitlines():
    if any(holds(key, *table) for table in tables):
        sys.stdout.buffer.write(key + b"\n")
