"""A folder of labelled pages: `labels.jsonl`, and the gzipped pages that it names."""

import gzip
import json
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from tldextract import TLDExtract

from shardcrawl.crawler.extract.urls import canonical

FOLDS = 5

_DOMAINS = TLDExtract(suffix_list_urls=(), cache_dir=None)
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys('"`´‘’‚‛“”„‟«»‹›′「」『』', "'")
    | dict.fromkeys("‐‑‒–—―−", "-")
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", "")
)


class LabelledPage(NamedTuple):
    label: dict[str, Any]  # A field that is missing or null is unknown. [] or "" says that the page has none.
    body: bytes

    @property
    def html(self) -> str:
        return self.body.decode(self.label["encoding"], "replace")

    @property
    def url(self) -> str:
        return canonical(self.label["url"]) or "http://invalid/"

    @property
    def is_generated(self) -> bool:
        return self.label["source"] == "generated"

    @property
    def site(self) -> str:
        """The registered domain. Each generated page is a site of its own."""
        url = self.label["url"]
        return (
            self.label["file"] if self.is_generated else _DOMAINS(url).top_domain_under_public_suffix or url
        )

    @property
    def fold(self) -> int:
        return zlib.crc32(self.site.encode()) % FOLDS


def load(folder: Path) -> list[LabelledPage]:
    try:
        lines = (folder / "labels.jsonl").read_text(encoding="utf-8-sig").splitlines()
        labels = [json.loads(line) for line in lines if line.strip()]
        return [
            LabelledPage(label, gzip.decompress((folder / label["file"]).read_bytes())) for label in labels
        ]
    except (OSError, ValueError, KeyError) as error:
        raise SystemExit(
            f"{folder} is no folder of labelled pages: {error!r}. See docs/extraction.md."
        ) from None


def page_weights(pages: list[LabelledPage]) -> list[float]:
    """Pages of one source and language count as the square root of their number, so none drown the rest."""
    groups = [
        (page.label["source"], page.label["lang"] if page.label["lang"] in ("en", "zh") else "")
        for page in pages
    ]
    sizes = Counter(groups)
    mean = sum(size**0.5 for size in sizes.values()) / len(pages)
    return [sizes[group] ** -0.5 / mean for group in groups]


def merit(question: str, answer: Any, label: dict[str, Any]) -> float | None:
    """From 0 to 1: how right an answer is. None if the label does not say."""
    wanted = label.get(question)
    if wanted is None:
        return None
    if question == "authors":
        ours, theirs = _normal_set(answer), _normal_set(wanted)
        return 2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else 1.0
    if question == "kind":
        return float((answer == "post") == (wanted == "post"))
    return float(_normal(answer[:10] if question == "date" else answer) == _normal(wanted))


def _normal(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHY)).casefold().split())


def _normal_set(names: Iterable[str]) -> set[str]:
    return set(map(_normal, names))
