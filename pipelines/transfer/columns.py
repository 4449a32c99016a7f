"""Which column of a source holds which field."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from shardcrawl.pipelines.errors import ConfigError

logger = logging.getLogger(__name__)

# Every release writes these first, so a file that has them all is an export.
FIRST_FIELDS = (
    "id", "title", "author", "url", "crawled_at", "is_valid", "checked_at", "splitmd5", "md5", "extra",
)  # fmt: skip
EXPORT_FIELDS = (*FIRST_FIELDS, "published_at", "post_id", "urls")
HEADER_WITHIN = 50  # Rows that may stand above the header.

# Within a field, a name of an earlier group wins. Two names of one group are ambiguous.
_KNOWN = {
    "title": ("title", "标题 標題 文章标题 帖子标题 题目 posttitle articletitle", "headline subject 主题"),
    "author": (
        "author",
        "authors authorname 作者 作者名 作者名称",
        "username 用户名 用戶名",
        "user creator writer byline poster nickname screenname 用户 昵称 博主 发布者 发布人 发帖人",
    ),
    "url": (
        "url",
        "link 链接 連結 鏈接 网址 網址 文章链接 链接地址 原文链接 permalink",
        "href uri posturl 地址",
    ),
    "crawled_at": (
        "crawledat",
        "crawltime crawldate crawled scrapedat fetchedat fetchtime collectedat collecttime "
        "采集时间 採集時間 采集日期 抓取时间 爬取时间",
    ),
    "is_valid": ("isvalid", "valid isalive 是否有效 有效 有效性"),
    "checked_at": (
        "checkedat",
        "checktime checkdate lastchecked lastcheck 检测时间 檢測時間 检测日期 检查时间 最后检测时间",
    ),
    "published_at": (
        "publishedat",
        "published datepublished publishtime publishdate pubdate pubtime postedat postdate "
        "发布时间 發布時間 發佈時間 发布日期 发表时间 發表時間 发表日期 发帖时间",
    ),
    "id": ("id", "编号 序号"),
    "extra": ("extra",),
}
FIELDS = tuple(_KNOWN)
# In other people's files, a column such as `post_id` means something else.
_EXPORT_ONLY = ("post_id", "urls", "state", "variant", "failures", "failed_at", "cause")
_MEANINGS = {
    name: (field, rank)
    for field, groups in _KNOWN.items()
    for rank, group in enumerate(groups)
    for name in group.split()
}
_PERSON = re.compile(
    r"auth|autor|auteur|user|name|nick|writ|creator|poster|owner|editor|reporter|blogger|member|account|person"
    r"|contributor|(?<![a-z])(?:by|who|from)(?![a-z])|[人者名员員]|用[户戶]|[账帐帳][号號]|昵称|暱稱|[博楼樓]主|撰|[编編][辑輯]",
    re.IGNORECASE,
)
_REMARK = re.compile(r"(?<=\S)\s*\([^()]*\)\s*$")


@lru_cache(maxsize=4096)
def _fold(name: str) -> str:
    """A column name without case, width, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name


def _meaning(name: str) -> tuple[str, int] | None:
    """The field and rank of a known name. With a remark, as in `Title (zh)`, it ranks lower."""
    if found := _MEANINGS.get(_fold(name)):
        return found
    found = _MEANINGS.get(_fold(_REMARK.sub("", unicodedata.normalize("NFKC", name[:200]))))
    return (found[0], found[1] + 10) if found else None


@dataclass(frozen=True, slots=True)
class Layout:
    fields: dict[str, int]  # The position of each field that the source has.
    others: tuple[tuple[str, int], ...]  # The name and position of each column that goes into `extra`.
    exported: bool  # `export` wrote it.


class Naming:
    """The known column names, and the user's `--map`. A field mapped to "" is one that the source lacks."""

    def __init__(self, mapping: Mapping[str, str] | None = None) -> None:
        self.mapping = dict(mapping or {})
        for field in self.mapping.keys() - set(FIELDS):
            raise ConfigError(
                f"--map names no field {field!r}. Write FIELD=COLUMN, with one of: {', '.join(FIELDS)}."
            )
        self._mapped = {_fold(column) for column in self.mapping.values() if column}

    @classmethod
    def parse(cls, pairs: Iterable[str]) -> "Naming":
        """From the values of `--map`. Each is `FIELD=COLUMN`, or several with commas between."""
        mapping = {}
        for text in pairs:
            for pair in re.split(rf",\s*(?=(?:{'|'.join(FIELDS)})=)", text):
                field, equals, column = (part.strip() for part in pair.partition("="))
                if not equals:
                    raise ConfigError(f"--map is {pair!r}. Write FIELD=COLUMN, as in --map title=Headline.")
                mapping[field] = column
        return cls(mapping)

    def header_score(self, cells: Iterable[Any]) -> int:
        """How many fields a row names, if it could be the header; else 0."""
        names = [cell for cell in cells if isinstance(cell, str) and len(cell) < 200]
        mapped = self._mapped.intersection(map(_fold, names))
        fields = {found[0] for name in names if (found := _meaning(name))} - self.mapping.keys()
        has_title = "title" in fields or _fold(self.mapping.get("title") or "?") in mapped
        return len(fields) + len(mapped) if has_title else 0

    def find_header(self, rows: Sequence[Sequence[Any]]) -> int | None:
        """The index of the first row that names the most fields."""
        scores = [self.header_score(row) for row in rows]
        return scores.index(max(scores)) if any(scores) else None

    def layout(self, names: Sequence[str]) -> Layout:
        candidates: dict[str, list[tuple[int, int]]] = {}
        for position, name in enumerate(names):
            for field, column in self.mapping.items():
                if column and _fold(column) == _fold(name):
                    candidates.setdefault(field, []).append((column != name, position))
            found = _meaning(name)
            if found and found[0] not in self.mapping and _fold(name) not in self._mapped:
                candidates.setdefault(found[0], []).append((found[1], position))
        fields = {}
        for field, choices in candidates.items():
            best, *rest = sorted(choices)
            if rest and rest[0][0] == best[0] and field not in ("id", "published_at"):
                one, other = names[best[1]], names[rest[0][1]]
                fix = "Rename one." if one == other else f"Choose with --map {field}=COLUMN."
                raise ConfigError(f"The columns {one!r} and {other!r} could both be the {field}. {fix}")
            fields[field] = best[1]
        exported = set(map(_fold, names)) >= set(map(_fold, FIRST_FIELDS))
        if exported:
            fields |= {name: position for position, name in enumerate(names) if name in _EXPORT_ONLY}
        taken = {position for field, position in fields.items() if field != "published_at"}
        others: dict[str, int] = {}
        for position, name in enumerate(names):
            # A published time under another name than ours stays in `extra` too, as its source wrote it.
            if position not in taken and name != "published_at":
                label = name or f"column_{position + 1}"
                others[f"{label}_{position + 1}" if label in others else label] = position
        return Layout(fields, tuple(others.items()), exported)

    def check(self, headers: Iterable[Sequence[str]]) -> None:
        """Refuse a source whose first rows lack a column that matters. A wrong key cannot be mended later."""
        layouts = {tuple(names): self.layout(names) for names in headers}
        found = {field for layout in layouts.values() for field in layout.fields}
        listed = list_names(name for names in layouts for name in names)
        for field, column in self.mapping.items():
            if column and field not in found:
                raise ConfigError(f"--map {field}={column} names no column. The columns are: {listed}.")
        if "title" not in found:
            raise ConfigError(f"No title column among: {listed}. Name it with --map title=COLUMN.")
        lacking = {"url", "author"} - found - self.mapping.keys()
        unknown = [names[at] for names, layout in layouts.items() for _, at in layout.others if names[at]]
        if "url" in lacking or (lacking and any(map(_PERSON.search, unknown))):
            field = "url" if "url" in lacking else "author"
            raise ConfigError(
                f"No {field} column among: {listed}. Name it with --map {field}=COLUMN, "
                f"or pass --map {field}= if there is none."
            )
        if lacking and unknown:
            logger.warning(
                "No author column among: %s. The rows get no author. If one of these is it, stop now and "
                "pass --map author=COLUMN.",
                listed,
            )


def list_names(names: Iterable[Any]) -> str:
    unique = list(dict.fromkeys(repr(str(name)[:40]) for name in names if name != ""))
    return ", ".join(unique[:20]) + (", ..." if len(unique) > 20 else "") or "(none)"


def no_header(source: str, first_row: Iterable[Any]) -> ConfigError:
    return ConfigError(
        f"{source} has no header with a title column; it begins with {list_names(first_row)}. "
        "Name the column with --map title=COLUMN, or for a file with no header pass "
        "--columns title,author,url."
    )
