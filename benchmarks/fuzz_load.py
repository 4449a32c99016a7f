"""Feeds damaged files to the readers of `load`, for a bounded time and under a memory cap.

    python -m benchmarks.fuzz_load --seconds 60

A reader may give rows, reject rows, or refuse the file with one line. Anything else is a fault: the file is
kept, and the exit code is 1. If the process crashes, the file that caused it is the one named `current`.
"""

import argparse
import gzip
import io
import json
import logging
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.transfer.load import LoadOptions, preview

HEADER = ("id", "标题", "author", "url", "crawled_at", "is_valid", "extra")
ROWS = [
    ("1", "你好; 世界", "张三", "http://a.example/1", "2024-03-25 14:05:00+08:00", "1", ""),
    ("2", "'=1+1", "Ann", "a.example/2", "25/03/2024 2:05 PM", "否", "[1]"),
    ("3e1", "数据库", "", "http://[::1]:80/", "2024年3月5日 下午2:05", "", "{}"),
    ("4", "b", "NULL", "u", "1711375500", "1.0", "x"),
]
TOKENS = [
    *(bytes([mark]) for mark in b"\"',;\\{}[]:-/.0\n\r\t\0"),
    *(b"9" * 20, b"9" * 5000, b"[" * 2000, b"1e999", b"NaN", b"null", b"\\ud800", b"XFD1048576"),
    *("２".encode(), "²".encode(), b"\xff\xfe", b"\xef\xbb\xbf"),
]
SLOWEST_SECONDS = 20


def seeds() -> dict[str, bytes]:
    text = "".join(
        ",".join(f'"{cell}"' if " " in cell else cell for cell in row) + "\n" for row in (HEADER, *ROWS)
    )
    objects = [json.dumps(dict(zip(HEADER, row, strict=True)), ensure_ascii=False) for row in ROWS]
    book, xlsx, parquet = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in (HEADER, *ROWS, (5, 1.5, True, "u", openpyxl.utils.datetime.from_excel(45376.5))):
        book.active.append(row)
    book.save(xlsx)
    columns = dict(zip(HEADER, zip(*ROWS, strict=True), strict=True))
    pyarrow.parquet.write_table(pyarrow.table(columns), parquet, compression="none")
    return {
        "csv": text.encode(),
        "tsv in gbk": text.replace(",", "\t").encode("gbk"),
        "utf-16": text.encode("utf-16"),
        "gzip": gzip.compress(text.encode()),
        "jsonl": "\n".join(objects).encode(),
        "json": ("[\n" + ",\n".join(objects) + "]").encode(),
        "xlsx": xlsx.getvalue(),
        "parquet": parquet.getvalue(),
    }


def mutate(data: bytes, chance: random.Random) -> bytes:
    if data.startswith(b"PK") and chance.random() < 0.9:  # Else the checksum would stop nearly all.
        output = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(output, "w") as new:
            victim = chance.choice([name for name in old.namelist() if name.startswith("xl/")])
            for name in old.namelist():
                new.writestr(name, mutate(old.read(name), chance) if name == victim else old.read(name))
        return output.getvalue()
    for _ in range(chance.randint(1, 5)):
        at, size = chance.randrange(len(data) + 1), chance.choice((0, 1, 1, 2, 20))
        piece = chance.choice(
            (chance.choice(TOKENS), chance.randbytes(size), data[at // 2 : at // 2 + size], b"")
        )
        data = data[:at] + piece + data[at + size :]
    return data


def outcome(path: Path) -> str:
    try:
        faults = [fault for _, faults in preview(Config(), str(path), LoadOptions()) for fault in faults]
    except ShardcrawlError as error:
        assert "\n" not in str(error), "a refusal of several lines"
        return "refused"
    assert all(fault.isprintable() for fault in faults), "a cause with control characters"
    return "rows rejected" if faults else "read"


def too_slow(*_: object) -> None:
    raise AssertionError(f"over {SLOWEST_SECONDS} s of CPU for one small file")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--memory-mb", type=int, default=2048, help="the cap on the process's data")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (options.memory_mb << 20,) * 2)
    signal.signal(signal.SIGPROF, too_slow)
    logging.disable()
    chance, samples = random.Random(options.seed), seeds()
    folder = Path(tempfile.mkdtemp(prefix="fuzz-load-"))
    print(f"Files are in {folder}", flush=True)
    counts: Counter[str] = Counter()
    deadline = time.monotonic() + options.seconds
    while time.monotonic() < deadline and counts["FAULT"] < 5:
        kind, path = chance.choice(list(samples)), folder / "current"
        path.write_bytes(mutate(samples[kind], chance))
        signal.setitimer(signal.ITIMER_PROF, SLOWEST_SECONDS)
        try:
            counts[outcome(path)] += 1
        except Exception:
            counts["FAULT"] += 1
            print(kind, path.rename(folder / f"fault-{counts['FAULT']}"), traceback.format_exc(-3))
    print(f"{counts.total():,} files: {dict(counts)}")
    if not counts["FAULT"]:
        shutil.rmtree(folder)
    return 1 if counts["FAULT"] else 0


if __name__ == "__main__":
    sys.exit(main())
