"""A site rule's selectors. What the reply is decides how a plain one is read: as CSS, or as JMESPath."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import quote

_PREFIX = re.compile(r"(css|xpath|json):\s*")
_XPATH = re.compile(r"\.{0,2}/|\(|@[\w:-]+$|\.$|(?:text|string|normalize-space|concat|substring[\w-]*)\(")
_XPATH_FUNCTION = re.compile(
    "and|or|div|mod|text|node|comment|processing-instruction|last|position|count|id|(?:local-)?name|namespace-uri"
    "|string(?:-length)?|concat|starts-with|contains|substring(?:-before|-after)?|normalize-space|translate"
    "|boolean|not|true|false|lang|number|sum|floor|ceiling|round"
)
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_TEMPLATE = re.compile(r"(?:https?://|/(?!/)).*\{[^{}]+\}")
_JSON_NAME = re.compile(r"""\[['"]([^'"]+)['"]\]""")
_JSON_ODD_NAME = re.compile(r"(?<![^.])[^\W\d][\w-]*(?![^.\[])")
_SHOWN_TEXT = ".//text()[not(parent::script or parent::style)]"


@dataclass(frozen=True, slots=True)
class Selector:
    xpath: str | None = None  # For HTML and XML. CSS is translated.
    json: Any = None  # A compiled JMESPath.
    template: str | None = None  # A URL with selectors in braces.

    def select(self, node: Any) -> list[Any]:
        """What it finds under an lxml element or a JSON value: elements, strings or JSON values."""
        try:
            if hasattr(node, "xpath"):
                found = node.xpath(self.xpath) if self.xpath else None
            else:
                found = self.json.search(node) if self.json else None
        except Exception:  # A function met the wrong type, or the data is nested too deep.
            return []
        values = found if isinstance(found, list) else [found]
        return [value for value in values if value is not None and value is not False]

    def texts(self, node: Any, attribute: str | None = None) -> list[str]:
        """The text of each thing found. With `attribute`, that of the element, or else of one inside it."""
        if self.template:
            return _fill(self.template, node)
        texts = (" ".join(_text(value, attribute).split()) for value in self.select(node))
        return [text for text in texts if text]


def _text(value: Any, attribute: str | None) -> str:
    if isinstance(value, dict):
        value = value.get("name", "")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, str | int | float):
        return str(value)
    if not isinstance(getattr(value, "tag", None), str):
        return ""
    if attribute:
        found = value.xpath(f"descendant-or-self::*/@{attribute}")
        if found or not re.fullmatch(r"\s*(?:https?:/)?/\S*\s*", value.text or ""):
            return str(found[0]) if found else ""
    return str(value.get("content", "")) if value.tag == "meta" else "".join(value.xpath(_SHOWN_TEXT))


def _fill(template: str, node: Any) -> list[str]:
    parts = _PLACEHOLDER.split(template)
    for index in range(1, len(parts), 2):
        values = compile_selector(parts[index]).texts(node)
        if not values:
            return []
        parts[index] = quote(values[0], errors="replace")
    return ["".join(parts)]


@lru_cache(maxsize=4096)
def compile_selector(text: str, within: bool = False) -> Selector:
    """Raises `ValueError` with the reason. `within` an item, an XPath that starts with // stays inside it."""
    text = text.replace("\xa0", " ").strip()  # As pasted from a web page.
    if _TEMPLATE.match(text):
        for part in _PLACEHOLDER.findall(text):
            compile_selector(part)
        return Selector(template=text)
    prefix = _PREFIX.match(text)
    if prefix:
        language, text = prefix[1], text[prefix.end() :]
    else:
        language = "json" if text.startswith("$") else "xpath" if _XPATH.match(text) else ""
    if language == "json":
        return Selector(json=_jmespath(text))
    if language == "xpath" and within:
        text = re.sub(r"^(\(*)//", r"\1descendant-or-self::", text) if text[2:3].isalpha() else text
    if language:
        return Selector(xpath=_xpath(text) if language == "xpath" else _css(text))
    try:
        json = _jmespath(text)
    except ValueError:
        is_path = re.match(r"[\w*]+(?:\[[^\]]*\])?/", text)  # A relative XPath, such as h2/a/@href.
        return Selector(xpath=_xpath(text) if is_path else _css(text))
    try:
        return Selector(xpath=_css(text), json=json)
    except ValueError:
        return Selector(json=json)


def _css(text: str) -> str:
    from cssselect import SelectorError
    from parsel.csstranslator import HTMLTranslator

    try:
        return _xpath(HTMLTranslator().css_to_xpath(text))
    except (SelectorError, ValueError, RecursionError) as error:
        raise ValueError(f"is not valid CSS ({error})") from None


def _xpath(text: str) -> str:
    from lxml import etree

    # lxml finds an unknown function only when a page makes it call one.
    for name in re.findall(r"(?<![\w-])([a-z][\w-]*+)\s*\(", re.sub(r"'[^']*'|\"[^\"]*\"", "", text)):
        if not _XPATH_FUNCTION.fullmatch(name):
            raise ValueError(f"calls {name}(), a function that XPath 1.0 lacks")
    try:
        etree.XPath(text)(etree.Element("p"))
    except (etree.XPathError, ValueError) as error:
        raise ValueError(f"is not valid XPath ({error})") from None
    return text


def _jmespath(text: str) -> Any:
    import jmespath

    if text.startswith("$"):  # The plain forms of JSONPath differ from JMESPath in little but this.
        text = _JSON_NAME.sub(r'."\1"', text[1:]).removeprefix(".") or "@"
    if re.fullmatch(r"[\w.\[\]*-]+", text):  # JMESPath wants quotes around names such as 标题 or user-name.
        text = _JSON_ODD_NAME.sub(r'"\g<0>"', text)
    try:
        return jmespath.compile(text)
    except (ValueError, RecursionError):
        raise ValueError("is not a valid JSON path") from None
