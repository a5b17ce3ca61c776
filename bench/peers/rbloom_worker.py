"""Measures rbloom, with the arguments and the output of worker.rb."""

import sys
from itertools import islice
from time import perf_counter

from rbloom import Bloom

SLICE = 1_000_000
name, count, rounds, keys_path, probes_path, absent_path = sys.argv[1:]
count, rounds = int(count), int(rounds)


def read(file):
    lines = [line[:-1] for line in islice(file, SLICE)]
    # A str keeps its hash, so rbloom is faster on keys that have been in a set or a dict.
    if "cached" in name:
        for line in lines:
            hash(line)
    return lines


def timed(work, path, size):
    seconds = 0
    with open(path) as file:
        for _ in range(size // SLICE):
            keys = read(file)
            start = perf_counter()
            work(keys)
            seconds += perf_counter() - start
    return seconds / size * 1e9


def add_each(keys):
    add = bloom.add
    for key in keys:
        add(key)


def query_each(keys):
    subject = bloom
    for key in keys:
        key in subject


times = []
for _ in range(rounds):
    bloom = Bloom(count, 0.01)
    add = timed(add_each, keys_path, count)
    query = timed(query_each, probes_path, SLICE)
    times.append((add, query, timed(Bloom(count, 0.01).update, keys_path, count)))

with open(absent_path) as file:
    rate = sum(key in bloom for key in read(file)) / SLICE
print(*map(min, zip(*times)), bloom.size_in_bits / count, rate)
