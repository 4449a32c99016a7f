"""Trains the extractor on a folder of labelled pages, and prints its scores on sites held out in turn.

The same pages and seed give the same weights.
"""

import argparse
import json
from pathlib import Path

from training.generate import generated_pages
from training.pages import load
from training.scores import print_table, scores_of
from training.train import held_out_answers, train

WEIGHTS = Path(__file__).parent.parent / "crawler" / "extract" / "weights.json"


def main() -> None:
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds labels.jsonl and the pages that it names")
    parser.add_argument("--seed", type=int, default=1, help="of the generated pages")
    parser.add_argument("--generated", type=int, default=4000, help="how many pages to make up")
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    args = parser.parse_args()
    pages = load(args.folder)
    models = train(pages, list(generated_pages(args.generated, args.seed)))
    args.out.write_text(json.dumps(models[-1].weights, ensure_ascii=False, indent=0) + "\n", encoding="utf-8")
    print_table({"cross-validated": scores_of(pages, held_out_answers(pages, models))})


main()
