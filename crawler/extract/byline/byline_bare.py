"""The authors in bylines that have neither a mark nor a label: "11 May 2020 · Ann Lee"."""

import re
from collections.abc import Iterator

from shardcrawl.crawler.extract.byline.names import is_full_name, is_usual_chinese_name, split_names
from shardcrawl.crawler.extract.byline.people import is_known_person
from shardcrawl.crawler.extract.model import Offer
from shardcrawl.crawler.extract.page import layout
from shardcrawl.crawler.extract.text import DATE

FIRST_LINES = 5

_NOT_A_PERSON = re.compile(
    r"\b(?:News|Press\w*|Blog|The|And|Of|For|To|In|Story|Report|Photos?|Images?|Editor|Award|Foundation|Institute?"
    r"|University|School|De[rm]|Die|Das)\b|[\d:&]|ung\b|tion\b"
)
_OTHER_LABEL = re.compile(
    r"kontakt|contact|ansprechpartner|^(?:fotos?|photos?|bild|edit(?:or|ed)s?)\b", re.IGNORECASE
)
_SUBJECT_URL = re.compile(r"/(?:tags?|them(?:a|en)|topics?|categor\w+|kategorie|schlagwort|wiki|label)/")
_OTHER_ROLE = re.compile("[编編源审摄：:][^\\d]")
_FIELDS = re.compile(r"\s*[\t|·•]\s*|\s[-–—/]\s|,\s|\s(?=(?:am|on) \w{0,9} ?\d)|(?<=Uhr)\s|(?<=\d{4})\s")


def repeating(lines: list[layout.Line], declared: list[Offer]) -> Iterator[Offer]:
    """A line that opens with the name in the metadata, or has it beside the date."""
    for line in lines[:FIRST_LINES]:
        if len(line.text) > 150 or line.is_teaser:
            continue
        for name in dict.fromkeys(offer.names[0] for offer in declared):
            at = line.text.find(name)
            if at == 0 or (
                at > 0 and not line.text[:at].rstrip().endswith((":", "：")) and DATE.search(line.text)
            ):
                names = split_names(line.text[at:]) if is_full_name(name) else []
                if names[:1] == [name] and all(map(is_full_name, names)):
                    yield Offer("name below the headline", names, 2.6, visible=True)
                    return


def from_bare_name(lines: list[layout.Line], chinese: bool) -> Iterator[Offer]:
    """Only a common name will do: places and sections stand beside dates too."""
    paragraphs = 0
    for index, line in enumerate(lines[:FIRST_LINES]):
        previous = lines[index - 1].tag if index else ""
        paragraphs += len(line.text) > 150
        if paragraphs > 1 or line.is_teaser or (len(line.text) < 30 and _OTHER_LABEL.search(line.text)):
            return
        if len(line.text) > 100 or line.tag in ("h1", "h2", "h3") or previous == "th":
            continue
        if line.first is not None and line.first.tag == "cite":
            continue
        dated = DATE.search(line.text) is not None
        if names := _chinese_people(line, dated) if chinese else _known_people(line, dated):
            yield Offer("name below the headline", names, 2.1 if chinese else 2.6, visible=not chinese)
            return


def _chinese_people(line: layout.Line, dated: bool) -> list[str]:
    names = line.text.lstrip("□■◎●○").replace("、", " ").split()
    names = names[-1:] if dated and not _OTHER_ROLE.search(line.text) else names
    return names if not line.links and line.tag != "li" and all(map(is_usual_chinese_name, names)) else []


def _known_people(line: layout.Line, dated: bool) -> list[str]:
    """Names that open a line or share it with a date. A link to a tag names a subject, not a writer."""
    fields = _FIELDS.split(line.text)
    for field in fields if dated else fields[:1]:
        name = field.removesuffix(" reports")
        names = (
            split_names(line.text[line.text.find(field) :]) if field[:1].isupper() and " " in field else []
        )
        if names and all(map(is_full_name, names)) and any(map(is_known_person, names)):
            is_subject = any(_SUBJECT_URL.search(link.attrs.get("href") or "") for link in line.links[:1])
            is_all = len(names) > 1 or name == names[0]
            linked = is_subject and line.links[0].text(strip=True) == names[0]
            return names if is_all and not linked and not _NOT_A_PERSON.search(" ".join(names)) else []
    return []
