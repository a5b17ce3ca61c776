"""Reads a stored filter by docs/format.md alone, with no code in common with the gem.

Usage: reader.py FILE < keys. Prints the keys that the filter may hold.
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
records = [data[at : at + 64] for at in range(64, 64 + 64 * table_count, 64)]
body = data[64 + 64 * table_count :]
assert (magic, version) == (b"\x89SBLOOM", 1)
assert header_crc == zlib.crc32(data[:12] + data[16:56] + b"".join(record[:56] for record in records))
assert seal in (b"UNSEALED", b"DONE" + struct.pack("<I", zlib.crc32(body)))

cell_bits = 4 if kind == 3 else 1
per_word = 64 // cell_bits
tables = []
for record in records:
    m, k, width, segments, _, period = struct.unpack_from("<QIIQQq", record)
    size = -(-m // per_word) * 8
    cells, body = body[:size], body[size:]
    if abs(latest - period) < 3:
        tables.append((m, k, width, segments, cells))
assert body == b""


def fold(a, b):
    return (a * b >> 64) ^ (a * b & MASK)


def scale(number, size):
    return number * size >> 64


def positions(key, m, k, width, segments):
    if hash_code == 3:
        return [(zlib.crc32(key, ~(seed + i) & 0xFFFFFFFF) ^ 0xFFFFFFFF) % m for i in range(k)]
    if hash_code == 1:
        low = xxhash.xxh3_64_intdigest(key, seed)
        high = fold(low, GOLDEN)
    else:
        high, low = divmod(xxhash.xxh3_128_intdigest(key, seed), 2**64)

    def draw(i):
        x = (low + i * (high | 1)) & MASK
        return fold(x, x ^ GOLDEN)

    if width == 0:
        return [scale(draw(i), m) for i in range(k)]
    blocks = m // (width * per_word)
    each = blocks // segments
    probes = [(scale(low, blocks), high)]
    probes += [(scale(low, segments) * each + scale(draw(2 * j), each), draw(2 * j + 1)) for j in range(1, k // width)]
    return [(block * width + w) * per_word + (pattern >> 8 * w) % per_word for block, pattern in probes for w in range(width)]


def holds(key, m, k, width, segments, cells):
    return all(cells[at * cell_bits // 8] >> (at * cell_bits % 8) & (2**cell_bits - 1) for at in positions(key, m, k, width, segments))


for key in sys.stdin.buffer.read().splitlines():
    if any(holds(key, *table) for table in tables):
        sys.stdout.buffer.write(key + b"\n")
