import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from training.generate import generated_pages

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Made-up pages that stand in for labelled ones, each from a site of its own."""
    folder = tmp_path_factory.mktemp("pages")
    labels = []
    for number, page in enumerate(generated_pages(120, seed=99)):
        (folder / page.label["file"]).write_bytes(gzip.compress(page.body))
        labels.append(page.label | {"source": "test", "url": page.url.replace(".example", f"{number}.org")})
    (folder / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    return folder


def run(module, *args):
    return subprocess.run([sys.executable, "-m", module, *args], cwd=ROOT, capture_output=True, text=True)


def test_training_learns_and_gives_the_same_weights_again(folder, tmp_path):
    outputs = [
        run("training", folder, "--generated", "100", "--out", tmp_path / name).stdout for name in "ab"
    ]
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    scores = {line[:26].strip(): line[26:] for line in outputs[0].splitlines()}
    assert float(scores["title, mixed languages"]) > 0.8 and float(scores["listings left out"]) > 0.6


def test_the_accuracy_check_fails_below_the_record(folder, tmp_path):
    record = tmp_path / "record.json"
    check = ("benchmarks.extract_accuracy", folder, "--record-file", record)
    assert run(*check, "--record").returncode == 0
    scores = json.loads(record.read_text())
    record.write_text(json.dumps(scores | {"posts kept": scores["posts kept"] + 0.001}))
    failed = run(*check)
    assert (failed.returncode, failed.stderr) == (1, "Below the recorded score: posts kept. See --misses.\n")
