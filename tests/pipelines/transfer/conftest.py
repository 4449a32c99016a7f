import io
import json

import pytest

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.transfer import load as loading
from shardcrawl.pipelines.transfer.columns import Naming
from shardcrawl.pipelines.transfer.export import Filters, export
from shardcrawl.pipelines.transfer.sources.base import ReadOptions


class Place:
    """A store, and a folder for the files that go into it."""

    def __init__(self, folder, store_url=""):
        self.folder = folder
        self.config = Config({"DATA_DIR": folder / "data", "STORE_URL": store_url, "SHARD_SIZE": 50})

    def write(self, content, name="rows.csv"):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def load(self, location, mapping=None, on_progress=lambda report: None, **options):
        own = {
            name: options.pop(name)
            for name in ("zone", "date_order", "restart", "mark_seen")
            if name in options
        }
        read = ReadOptions(Naming(mapping), **options)
        return loading.load(self.config, str(location), loading.LoadOptions(read, **own), on_progress)

    def rows(self):
        with open_store(self.config, read_only=True) as store:
            return list(store.scan())

    def posts(self):
        return [(row.title, row.author, row.url) for row in self.rows()]

    def export(self, format="jsonl", layout=None, **filters):
        output = io.BytesIO()
        with open_store(self.config, read_only=True) as store:
            export(store, output, format, Filters(**filters), **layout or {})
        return output.getvalue()

    def rejected(self, report):
        lines = report.rejected_file.read_bytes().splitlines()
        return [(entry["place"], entry["cause"]) for entry in map(json.loads, lines)]


@pytest.fixture(scope="session")
def new_place(tmp_path_factory):
    return lambda store_url="": Place(tmp_path_factory.mktemp("place"), store_url)


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path)


@pytest.fixture
def always_resume(monkeypatch):
    monkeypatch.setattr(loading, "RESUME_FROM_ROWS", 1)
