"""What a new key costs in the filters as shards add up, beside one Bloom filter a shard, as 3dd67e4 had.

    python -m benchmarks.store_filters --shards 4 20 667 --rows 30000

It needs no server. Each shard has random hashes: one for each row's key, and here one for its URL too.
"""

import argparse
import random
import time
from array import array
from collections.abc import Callable

import numpy as np
from rbloom import Bloom

from shardcrawl.pipelines.store.filter_format import HASH_MASK, Filter, merged, packed

ASKED = 5000


def microseconds_a_key(find: Callable[[list[int]], object]) -> float:
    """The least CPU time of five rounds, each with keys of its own."""
    times = []
    for _ in range(5):
        keys = [random.getrandbits(60) for _ in range(ASKED)]
        began = time.process_time()
        find(keys)
        times.append(time.process_time() - began)
    return min(times) / ASKED * 1e6


def measure(shards: int, rows: int) -> None:
    numbers = range(1, shards + 1)
    generator = np.random.default_rng(0)
    hashes = (array("q", generator.integers(0, HASH_MASK, 2 * rows).tobytes()) for _ in numbers)
    parts = [Filter(packed(some), [number]) for number, some in zip(numbers, hashes, strict=True)]
    began = time.process_time()
    content = b"".join(merged(parts))
    merge_s = time.process_time() - began
    ours = Filter(content, numbers)
    bloom = Bloom(rows, 0.0001, int)
    bloom.update(random.getrandbits(124) for _ in range(rows))
    blooms = [bloom.copy() for _ in numbers]
    now = microseconds_a_key(lambda keys: list(ours.find(keys)))
    before = microseconds_a_key(lambda keys: [list(filter(each.__contains__, keys)) for each in blooms])
    print(
        f"{shards:5} shards: {now:.1f} us a key, against {before:.1f} for Bloom filters. "
        f"Merged in {merge_s:.1f} CPU s, into {len(content) / shards / rows:.1f} bytes a row."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shards", type=int, nargs="+", default=[4, 20, 100], help="each at least 2")
    parser.add_argument("--rows", type=int, default=10_000, help="rows in each shard")
    options = parser.parse_args()
    for shards in options.shards:
        measure(shards, options.rows)


if __name__ == "__main__":
    main()
