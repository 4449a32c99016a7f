"""One spelling for each URL, and the links that are not worth a fetch."""

import ipaddress
import re
import string
from collections import Counter
from urllib.parse import quote

from ada_url import join_url, normalize_url

from shardcrawl.pipelines.config import hide_passwords
from shardcrawl.pipelines.errors import ConfigError

MAX_SEGMENT_REPEATS = 3
MAX_SEGMENTS = 32
MAX_PARAMETERS = 32

_NOISE_PARAMETER = re.compile(
    r"""(?:utm_\w*|mtm_\w+|pk_(?:campaign|kwd|source|medium|content)|hsa_\w+|_hs(?:enc|mi)|__hs(?:tc|sc|fp)
    |fbclid|gclid|gclsrc|gad_source|dclid|gbraid|wbraid|msclkid|yclid|twclid|ttclid|igshid|srsltid|mkt_tok
    |mc_[ce]id|_ga|_gl|wt_z?mc|wt\.mc_id|at_(?:medium|campaign)|xtor|ref_src|ncid|cmpid|ocid|smid
    |spm|spm_id_from|vd_source|share_(?:source|medium|token|from)|isappinstalled|hm(?:sr|pl|cu|kw|ci)
    |bd_vid|sharer_\w+|_dsign|phpsessid|jsessionid|aspsessionid\w*|asp\.net_sessionid|sess(?:ion)?_?id
    |oscsid|zenid|cfid|cftoken)(?:=.*)?
    # These names also carry real ids, so the value decides.
    |(?:sid|s|session)=[0-9a-f]{26,64}
    |(?:from|ref|source|src)=(?:timeline|singlemessage|groupmessage|rss\S*|feed|twitter|facebook|newsletter)
    |extra=(?:page%3D\d*)?|""",
    re.IGNORECASE | re.VERBOSE,
)
_PATH_SESSION = re.compile(r";(?:jsessionid|phpsessid|sessionid|sid)=[^/;]*", re.IGNORECASE)
_ESCAPE = re.compile(r"(?<!%)(?<!%[0-9A-Fa-f])%[0-9A-Fa-f]{2}")
_UNRESERVED = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_~")
_ROUTE = re.compile(r"!?/[^?]|![\w%]|[a-z]+/[\w%]")
_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*):(?!\d+(?:[/?#]|$))")
_HOST = re.compile(r"\[[0-9a-f:]+\]|[a-z0-9_-]+(?:\.[a-z0-9_-]+)*\.?")

_FILE_EXTENSIONS = """
    3gp 7z aac ai apk avi avif bin bmp bz2 chm css csv deb dll dmg doc docx dwg eot eps epub exe flac flv gif
    heic ico ics img ipa iso jar jpeg jpg js m3u8 m4a m4v mid mjs mkv mobi mov mp3 mp4 mpeg mpg msi odp ods
    odt oga ogg ogv opus otf pdf png pps ppt pptx psd rar rmvb rpm rtf svg swf tar tgz tif tiff torrent ttf
    wasm wav webm webp whl wma wmv woff woff2 wps xls xlsx xz zip zst
"""
# Posts are named after libraries, as in /blog/learning-vue.js, so a script needs more than its extension.
_NOT_PAGES = frozenset(_FILE_EXTENSIONS.split()) - {"js", "ai"}
_SCRIPT = re.compile(r"/(?:js|_?static|assets|scripts?|dist)/|\.min\.js$")
_ACTION_PATH = re.compile(
    r"""/(?:(?:wp-login|wp-signup|xmlrpc|wp-comments-post|wp-trackback|posting|ucp|mcp|newreply|newthread
    |sendmessage|editpost|logging|login|logout|register)\.(?:php|aspx?|jsp|do|action)$
    |(?:log-?out|sign-?out|log_out|sign_out|lost-password|forgot-password)/?$
    |(?:wp-admin|cdn-cgi)/)
    |^(?:/(?:accounts?|users?|auth|members?|forums?))?/(?:log-?in|sign[-_]?(?:in|up)|register)/?$
    |/trackback/?$
    |/(?:posts?|threads?|topics?|comments?)/[^/]{0,200}\d/(?:edit|reply|report|react|bookmark|add-reply)/?$""",
    re.VERBOSE,
)
_ACTION_QUERY = re.compile(
    r"""(?:^|[&;])(?:(?:replytocom|add-to-cart|add_to_wishlist|like_comment|_wpnonce|formhash|veaction)=
    |share=[a-z]|view=print(?:&|$)
    |(?:action|act|do|mode?|op|ac)=(?:log(?:in|out|ging)|register|lostpassword|edit|delete|reply|quote|newthread
    |report|share|print(?:able|page)?|favorite|spacecp|history|diff|vote|(?:un)?subscribe)(?:[&;]|$))""",
    re.VERBOSE,
)


def canonical(url: str, base: str | None = None) -> str | None:
    """The absolute URL as it is fetched and fingerprinted, or None unless it is a valid http(s) URL.

    It is parsed as browsers do. Any user name and password, and tracking and session parameters are dropped.
    So is the fragment, unless it is a hash route such as `#/post/3`. Other parameters keep their order. A
    second call changes nothing.
    """
    try:
        url = normalize_url(url) if base is None else join_url(base, url)
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")):
        return None
    if "#" in url:
        url, _, fragment = url.partition("#")
        if _ROUTE.match(fragment):
            return f"{canonical(url)}#{_ESCAPE.sub(_plain_escape, fragment)}"
    if "@" in url:
        scheme, _, authority, rest = url.split("/", 3)
        url = f"{scheme}//{authority.rpartition('@')[2]}/{rest}"
    if "%" in url:
        url = _ESCAPE.sub(_plain_escape, url)
    url, _, query = url.partition("?")
    if ";" in url:
        url, dropped = _PATH_SESSION.subn("", url)
        if dropped:  # What is left may be a dot segment.
            return canonical(f"{url}?{query}")
    if query:
        query = "&".join(part for part in query.split("&") if not _NOISE_PARAMETER.fullmatch(part))
    return f"{url}?{query}" if query else url


def with_fragment(url: str, base: str | None = None) -> str | None:
    """The canonical URL, with any fragment kept."""
    address = canonical(url, base)
    fragment = url.strip().partition("#")[2]
    if address and fragment and "#" not in address:
        return f"{address}#{quote(fragment, safe=string.punctuation, errors='replace')}"
    return address


def _plain_escape(match: re.Match[str]) -> str:
    character = chr(int(match[0][1:], 16))
    return character if character in _UNRESERVED else match[0].upper()


def host_and_port(url: str) -> tuple[str, str]:
    """Of a canonical URL. The port is empty if it is the scheme's own."""
    authority = url.split("/", 3)[2]
    if authority.endswith("]") or ":" not in authority:
        return authority, ""
    host, _, port = authority.rpartition(":")
    return host, port


def path_and_query(url: str) -> tuple[str, str]:
    """Of a canonical URL. A hash route counts as the rest of its path."""
    if "#" in url:
        url, _, route = url.partition("#")
        url = url.partition("?")[0].rpartition("/")[0] + "/" + route.lstrip("!/")
    path, _, query = url[url.find("/", 8) :].partition("?")
    return path, query


def start_url(text: str) -> str:
    """The canonical form of a URL that a person typed. Raises `ConfigError`.

    With no scheme it is https, but http for an IP address, localhost, or a port other than 443.
    """
    text = text.strip().strip("\ufeff\u200b")
    shown = repr(hide_passwords(text if "://" in text else f"://{text}").removeprefix("://"))
    scheme = _SCHEME.match(text)
    if scheme and scheme[1].lower() not in ("http", "https"):
        raise ConfigError(f"Cannot crawl {shown}. Give a URL that starts with http:// or https://.")
    typed = text if scheme else "http://" + text.removeprefix("//")
    url = None if re.match(r"/(?!/)|\.|https?//", text) else canonical(typed)
    if url is None or not _HOST.fullmatch(host_and_port(url)[0]):
        raise ConfigError(f"{shown} is not a URL. Write it like https://example.org/blog/.")
    authority = re.split(r"[/?#\\]", typed.partition(":")[2].lstrip("/\\"))[0]
    if "@" in authority:
        raise ConfigError(f"{shown} holds a login. Give it as an Authorization header in a site rule.")
    host, port = host_and_port(url)
    if not scheme and (port == "443" or not (port or authority.endswith(":80") or _is_local(host))):
        return canonical("https" + url.removeprefix("http")) or url
    return url


def _is_local(host: str) -> bool:
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return True


def skip_cause(url: str, max_length: int) -> str | None:
    """Why a canonical link is not worth a fetch, or None.

    The causes are `url_too_long`, `not_a_page`, `action`, `repeating_path` and `repeating_query`.
    """
    if len(url) > max_length:
        return "url_too_long"
    path, query = path_and_query(url.lower())
    extension = path.rpartition(".")[2]
    if extension in _NOT_PAGES or path.endswith(".tar.gz") or (extension == "js" and _SCRIPT.search(path)):
        return "not_a_page"
    if _ACTION_PATH.search(path) or (query and _ACTION_QUERY.search(query)):
        return "action"
    if path.count("/") > MAX_SEGMENT_REPEATS:
        segments = path.split("/")
        # Numbers repeat in dates and hashed folders: /01/01/01/01/.
        words = [segment for segment in segments if segment and not segment.isdigit()]
        if len(segments) > MAX_SEGMENTS or _repeats(words):
            return "repeating_path"
    if query.count("&") >= MAX_SEGMENT_REPEATS:
        parameters = query.split("&")
        if len(parameters) > MAX_PARAMETERS or _repeats(parameters):
            return "repeating_query"
    return None


def _repeats(parts: list[str]) -> bool:
    return len(parts) - len(set(parts)) >= MAX_SEGMENT_REPEATS and (
        max(Counter(parts).values()) > MAX_SEGMENT_REPEATS
    )
