"""Made-up rows for the search benchmarks: half Chinese, half English, with words as skewed as real ones."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from shardcrawl.pipelines.store import Record, Store

VOCABULARY = 200_000  # Words in each language. Their frequency follows Zipf's law.
_HAN_IN_USE = 3500
_BATCH = 50_000
_FIRST_CRAWL = datetime(2025, 1, 1, tzinfo=UTC)
_ROWS_A_SECOND = 6  # Half a million a day.


def _zipf(size: int) -> list[float]:
    return list(accumulate(1 / (rank + 3) for rank in range(size)))


class Corpus:
    """`english`, `chinese` and `authors` run from the most common to the rarest."""

    def __init__(self) -> None:
        self._random = draw = random.Random(1)
        characters, skew = [chr(0x4E00 + 5 * n) for n in range(_HAN_IN_USE)], _zipf(_HAN_IN_USE)
        syllables = [first + second for first in "bcdfghklmnprstvw" for second in "aeiou"]
        english: dict[str, None] = {}
        chinese: dict[str, None] = {}
        while len(english) < VOCABULARY:
            english["".join(draw.choices(syllables, k=draw.randint(2, 4)))] = None
        while len(chinese) < VOCABULARY:
            chinese["".join(draw.choices(characters, cum_weights=skew, k=draw.choice((2, 2, 2, 3, 4))))] = (
                None
            )
        self.english, self.chinese = list(english), list(chinese)
        self.authors = [
            f"{draw.choice(self.english)}_{n}"
            if n % 2
            else draw.choice(characters) + draw.choice(self.chinese)
            for n in range(VOCABULARY)
        ]
        self.hosts = [f"site{n}.example.org" for n in range(2000)]

    def _sample(self, values: list[str], count: int) -> list[str]:
        return self._random.choices(values, cum_weights=_zipf(len(values)), k=count)

    def batches(self, count: int) -> Iterator[list[Record]]:
        # Drawing evenly from a large skewed sample is several times cheaper than a skewed draw each time.
        size = min(3_000_000, 8 * count)
        english, chinese = self._sample(self.english, size), self._sample(self.chinese, size)
        authors, hosts = self._sample(self.authors, size // 4), self._sample(self.hosts, size // 8)
        choices = self._random.choices
        for first in range(0, count, _BATCH):
            numbers = range(first, min(first + _BATCH, count))
            records = []
            for n, author, host in zip(
                numbers, choices(authors, k=len(numbers)), choices(hosts, k=len(numbers)), strict=True
            ):
                words = choices(english if n % 2 else chinese, k=5 + n % 5)
                if n % 8 == 0:
                    words[2] = f" {choices(english)[0]} "
                title = " ".join(words).capitalize() if n % 2 else "".join(words)
                crawled_at = _FIRST_CRAWL + timedelta(seconds=n // _ROWS_A_SECOND)
                record = Record.create(
                    title, author, f"https://{host}/p/{n}", crawled_at=crawled_at, is_valid=n % 20 > 0
                )
                assert record
                records.append(record)
            yield records

    def fill(self, store: Store, count: int) -> None:
        for records in self.batches(count):
            store.add(records)
