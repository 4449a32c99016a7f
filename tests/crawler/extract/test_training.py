import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import extract_accuracy
from training.generate import generated_pages

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Made-up pages that stand in for labelled ones, each from a site of its own."""
    folder = tmp_path_factory.mktemp("pages")
    labels = []
    for number, page in enumerate(generated_pages(60, seed=99)):
        (folder / page.label["file"]).write_bytes(gzip.compress(page.body))
        labels.append(page.label | {"source": "test", "url": page.url.replace(".example", f"{number}.org")})
    (folder / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    return folder


def test_training_learns_and_gives_the_same_weights_again(folder, tmp_path):
    """Each run has a process of its own, so that the order of a set would differ between them."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    for name in "ab":
        command = [sys.executable, "-m", "training", folder, "--generated", "20", "--out", tmp_path / name]
        printed = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    scores = {line[:26].strip(): line[26:] for line in printed.splitlines()}
    assert float(scores["title, mixed languages"]) > 0.7 and float(scores["posts kept"]) > 0.8


def test_the_accuracy_check_fails_below_the_record(folder, tmp_path, monkeypatch):
    record = tmp_path / "record.json"

    def check(*more):
        monkeypatch.setattr(sys, "argv", ["check", str(folder), "--record-file", str(record), *more])
        extract_accuracy.main()

    check("--record")
    scores = json.loads(record.read_text())
    record.write_text(json.dumps(scores | {"posts kept": scores["posts kept"] + 0.001}))
    with pytest.raises(SystemExit, match="Below the recorded score: posts kept"):
        check()
