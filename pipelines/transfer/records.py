"""Turns a source's cells into records, or says why a row cannot be one."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.record import Record, RecordError, Restored
from shardcrawl.pipelines.transfer.columns import Naming
from shardcrawl.pipelines.transfer.sources.base import Batch, Rejected, Source
from shardcrawl.pipelines.transfer.times import AmbiguousDate, TimeReader

_YES = "1 1.0 true t yes y on valid alive ok 是 有效 正常 真 ✓ √ wahr vrai"
_NO = "0 0.0 false f no n off invalid dead 否 无效 無效 失效 已失效 假 ✗ × falsch faux"
_UNSAID = ("", "null", "none", "nan", "n/a", "na", "-", "\\n", "未知", "未检测")
_VALIDITY = dict.fromkeys((*_YES.split(), *_UNSAID), True) | dict.fromkeys(_NO.split(), False)
_NULLS = ("NULL", "\\N")  # As MySQL's tools write it.
_BARE_ADDRESS = re.compile(r"(?:[\w-]+\.)+[a-z]{2,}(?::\d+)?/|www\.", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"\s*(?:0|[^\D0]\d{0,17})(?:\.0+|(?:\.\d{1,15})?[eE]\+?\d\d?)?\s*")
_TIME_FIELDS = ("crawled_at", "checked_at", "published_at")


class _BadRow(Exception):
    """The message is the cause."""


class _Plan:
    """A `Layout`, unpacked for speed. A field that the source lacks points at a blank after the last cell."""

    def __init__(self, naming: Naming, names: tuple[str, ...]) -> None:
        layout = naming.layout(names)
        self.fields, self.exported = layout.fields, layout.exported
        wanted = ("title", "author", "url", "crawled_at", "is_valid", "checked_at", "id", "extra")
        self.positions = [layout.fields.get(field, len(names)) for field in wanted]
        self.needs_url = not layout.exported and naming.mapping.get("url") != ""
        self.others = [(name, at) for name, at in layout.others if not (layout.exported and _is_key(name))]
        self.old_keys = [name for name, _ in self.others if _is_key(name)]


class RecordReader:
    def __init__(self, source: Source, naming: Naming, times: TimeReader) -> None:
        self.undated = 0  # Rows whose published time could not be read, or could not be true.
        self._source, self._times = source, times
        self._plan = lru_cache(maxsize=1024)(lambda names: _Plan(naming, names))

    def read(self, batch: Batch) -> tuple[list[Record], list[Rejected]]:
        """The batch's records, and all its rejected rows in order. Empty rows are neither."""
        records, rejected = [], list(batch.rejected)
        for number, names, cells in batch.rows:
            try:
                try:
                    record = self._record(names, cells)
                except AmbiguousDate as error:
                    self._settle_date_order(f"{batch.unit} {number}", str(error))
                    record = self._record(names, cells)
            except (_BadRow, RecordError, ConfigError) as error:
                if isinstance(error, _UnsettledDates):
                    raise
                rejected.append(Rejected(number, str(error), dict(zip(names, cells, strict=True))))
            else:
                if record:
                    records.append(record)
        return records, sorted(rejected, key=lambda row: row.number)

    def _record(self, names: tuple[str, ...], cells: Sequence[Any]) -> Record | None:
        plan = self._plan(names)
        padded = (*cells, None)
        title, author, url, crawled_at, is_valid, checked_at, old_id, extra = [
            padded[at] for at in plan.positions
        ]
        if not (type(title) is type(author) is type(url) is str):
            title, author, url = _text(title, "title"), _text(author, "author"), _text(url, "URL")
        if self._source.untyped:
            if (title in names or url in names) and _repeats_header(names, cells):
                return None
            if not plan.exported:
                title, author, url = ["" if cell in _NULLS else cell for cell in (title, author, url)]
        if not plan.exported and type(url) is str and not url.startswith("http"):
            url = url.strip()
            url = f"http://{url}" if _BARE_ADDRESS.match(url) else url

        kept = _extra(extra) if extra else {}
        if old_id not in (None, "") and not plan.exported:
            kept["old_id" if "id" in kept else "id"] = _whole_number(old_id)
        for name, at in plan.others:
            cell = cells[at].strip() if self._source.untyped and type(cells[at]) is str else cells[at]
            if cell is not None and cell != "":
                kept[name] = cell
        if not author and not plan.exported and "username" in kept:  # As the item pipeline does.
            author = _text(kept.pop("username"), "author")
        facts: dict[str, Any] = {
            "crawled_at": _time(self._times.read, crawled_at, "crawl") if crawled_at else None,
            "is_valid": is_valid is None or is_valid is True or _validity(is_valid),
            "checked_at": _time(self._times.read, checked_at, "check") if checked_at else None,
            "source": "file",
        }
        published = padded[plan.fields.get("published_at", -1)]
        try:
            read = self._times.read_day_or_time
            facts["published_at"] = _time(read, published, "published") if published else None
        except _BadRow:  # The row is worth more than its date.
            kept.setdefault(names[plan.fields["published_at"]], published)
        if plan.exported:
            facts |= _place_in_post({field: cells[at] for field, at in plan.fields.items()})
        if plan.old_keys and (bare := Record.create(title, author, url)):
            # A column that only repeats the new key is not worth its room in 30 million rows.
            key = (str(bare.key.splitmd5), bare.key.md5)
            for name in plan.old_keys:
                if str(kept.get(name)).lower() in key:
                    del kept[name]
        record = Record.create(title, author, url, kept, **facts)
        if record is None:
            if all(cell is None or not str(cell).strip() for cell in cells):
                return None
            raise _BadRow("it has no title")
        if plan.needs_url and not record.url:
            raise _BadRow("it has no URL")
        self.undated += record.published_dropped or "published_at" not in facts
        return record

    def _settle_date_order(self, place: str, value: str) -> None:
        """Read the source from its start until its own dates leave one order."""
        survey = TimeReader()
        with closing(self._source.batches()) as batches:
            for batch in batches:
                for _, names, cells in batch.rows:
                    with suppress(ConfigError):
                        fields = self._plan(names).fields
                        for at in [fields[field] for field in _TIME_FIELDS if field in fields]:
                            with suppress(ValueError):
                                survey.read(cells[at])
                if len(survey.fitting) <= 1:
                    break
        if len(survey.fitting & self._times.fitting) != 1:
            others = "do not show which" if survey.fitting & self._times.fitting else "disagree"
            raise _UnsettledDates(
                f"{self._source.name}, {place}: the date {value!r} is ambiguous: day and month could be "
                f"either way, and the other dates {others}. Pass --date-order dmy, mdy or ymd."
            )
        self._times.orders = survey.fitting & self._times.fitting


class _UnsettledDates(ConfigError):
    """Unlike a fault of one row, this stops the load."""


def _time(read: Callable[[object], date | None], value: object, what: str) -> date | None:
    try:
        return read(value)
    except AmbiguousDate:
        raise AmbiguousDate(str(value)) from None
    except ValueError:
        cause = f"cannot read the {what} time {str(value)[:60]!r}; write it like 2024-01-31 08:30:00"
        raise _BadRow(cause) from None


def _place_in_post(row: dict[str, Any]) -> dict[str, Any]:
    """What an exported row says of its post, as arguments of `Record.create`."""
    if "post_id" not in row:
        return {}
    urls = row.get("urls") or []
    if isinstance(urls, str):  # CSV has a JSON list, and a spreadsheet has one URL a line.
        try:
            urls = json.loads(urls)
        except (ValueError, RecursionError):
            urls = urls.split("\n")
    if not isinstance(urls, list):
        urls = [urls]
    urls = [str(url) for url in urls]
    variant, state = str(row.get("variant") or ""), row.get("state") or None
    if state not in (None, "current", "superseded", "hidden"):
        raise _BadRow(f"cannot read the state {str(state)[:60]!r}; write current, superseded or hidden")
    # Two stores give the same ids to different posts, so the id alone must not join rows.
    known_by = variant or min(urls, default="")
    post = f"{_whole_number(row['post_id'])} {known_by}" if known_by and row["post_id"] else ""
    return {"variant": variant, "restored": Restored(post, tuple(urls), state)}


def _is_key(name: str) -> bool:
    return name.lower() in ("md5", "splitmd5")


def _text(value: Any, what: str) -> Any:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise _BadRow(f"its {what} is bytes that are not UTF-8") from None
    for part in value if isinstance(value, list) else [value]:
        named = isinstance(part, dict) and isinstance(part.get("name"), str)
        if isinstance(part, dict | list) and not named:
            raise _BadRow(f"its {what} is nested data, not text")
    return value


def _repeats_header(names: Sequence[str], cells: Sequence[Any]) -> bool:
    """Files that were joined end to end have their header more than once."""
    return all(str(cell).strip('\ufeff "') == name for name, cell in zip(names, cells, strict=True))


def _whole_number(value: object) -> object:
    """`7`, `7.0` and `7E+00` are 7. Anything else stays as it is, and so does `007`."""
    if isinstance(value, str) and _WHOLE_NUMBER.fullmatch(value):
        if value.isdecimal():
            return int(value)
        number = Decimal(value)
        return int(number) if number == int(number) else value
    return value


def _validity(value: object) -> bool:
    found = _VALIDITY.get(str(value).strip().lower())
    if found is None:
        found = _VALIDITY.get(str(_whole_number(value)))
    if found is None:
        raise _BadRow(f"cannot read the validity {str(value)[:60]!r}; write 1 or 0")
    return found


def _extra(value: Any) -> dict[str, Any]:
    """The fields of an `extra` column. What is not a JSON object is kept under that name."""
    parsed = value
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value)
    return dict(parsed) if isinstance(parsed, dict) else {"extra": value}
