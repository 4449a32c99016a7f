"""Names out of bylines: without labels, job titles, outlets, places and dates.

No list here holds people's names, and no word cuts a text where it could be part of a name: Von Miller,
Sunday Adelaja, Ortega y Gasset and Jan op de Beeck all stay whole.
"""

import re
from functools import lru_cache

from shardcrawl.crawler.extract.date.written import Clock, find_dates
from shardcrawl.crawler.extract.text import has_cjk, tidy

MAX_BYLINE_CHARS = 400

_WRITTEN = (
    r"written|posted|published|submitted|reported|reporting|story|words|text|article|analysis|opinion|review"
    r"|created|authored|contributed|started|asked|compiled|interview|essay|column|commentary|recipe|report"
    r"|(?:a |guest |blog )?post|(?:all |more )?(?:posts|articles)|(?:story|text|words) and photos"
    r"|geschrieben|verfasst|veröffentlicht|erstellt|gepostet|eingestellt|eine? \w+|(?:gast)?(?:beitrag"
    r"|kommentar)"
    r"|alles|blog ?beitrag|artikel|analyse|kolumne|bericht|écrit|publié|posté|rédigé|escrito|publicado"
    r"|postado|geschreven|geplaatst|scritto|pubblicato|skrevet|skriven"
)
_BY = r"von(?: unsere[mr])?|par|por|door|av|af|di|przez"
# What stands before a name. A noun needs a colon, since "Author 7" may be somebody's whole name.
LABEL = (
    rf"(?:(?:(?:{_WRITTEN})\s(?:by|da|{_BY})|by|aus \w+ berichte[tn])(?:\s?:\s*|\s+|$)"
    rf"|(?:{_BY})(?:\s?:\s*|\t|$| (?=\S+ \S|(?-i:[a-z])))"
    r"|(?:authors?|author\(s\)|(?:gast|beitrags-?)?autor(?:in|en|a|es|e|\*in)?|auteure?s?|writer|text[eo]?|tekst"
    r"|verfasser(?:in)?|text (?:und|&) \w+|автор|penulis|yazar|tác giả|著者|筆者|執筆|投稿者|작성자"
    r"|글쓴이)\s?[:：]\s*)"
)
CHINESE_LABEL = (
    r"(?:(?:(?:本文|原文|文章|原创|本期)?作\s?者|撰\s?[文稿写]人?|执笔人?|主笔|采写|文字|图文|文/图|图/文|文、图|发帖人"
    r"|发布[者人]|楼主|博主|文(?!/图))\s*[:：/／|｜丨︱│]|作者[\]】]|(?:作者|撰文|撰稿|文/图|图/文)\s(?=\S))\s*"
)
REPORTER = r"(?:记者|記者|通讯员|通訊員|实习生|评论员|特派员|撰稿人|特约撰稿)"
LABELLED = re.compile(rf"(?:^|\t)[\W_]{{0,6}}?(?:{LABEL}|{CHINESE_LABEL}|来源[:：])", re.IGNORECASE)
_LEADING = re.compile(
    rf"[\W_]{{0,6}}?(?:{LABEL}|{CHINESE_LABEL})|(?-i:About (?=[A-Z]\w+ [A-Z]))", re.IGNORECASE
)

# What stands before the name of somebody who is not the author.
OTHER_CREDIT = re.compile(
    r"(?:(?:photo\w*|fotos?|images?|bild\w*|illustrat\w+|edit(?:ed|ors?|ing)|review(?:ed|er)|checked|source"
    r"|translat\w+|quelle|powered|design\w*|theme|last (?:post|reply)|sponsored|updated)(?:\sby|\svon|\s?:)"
    r"|kontakt|contact|ansprechpartner\w*"
    r"|(?:[编編][辑輯]|责编|[来來]源|摄影?|审核|校对|(?<!文.)[图圖]片?|出处|回复|最后\w\w)于?)\W*$",
    re.IGNORECASE,
)

_JOB_WORDS = """
    editor editor-in-chief writer reporter correspondent columnist contributor journalist journalistin critic
    photographer producer analyst director manager founder co-founder cofounder ceo cto president vp professor
    researcher scientist engineer developer designer consultant specialist strategist officer intern expert
    architect economist historian lecturer reviewer dietitian attorney instructor moderator author autor
    autorin redaktionsmitglied rédacteur rédactrice periodista redactor redactora
"""
_JOBS = frozenset(f"{job}{plural}" for job in _JOB_WORDS.split() for plural in ("", "s"))
_JOB_ENDINGS = ("ologist", "redakteur", "redakteurin", "korrespondent", "korrespondentin", "mitarbeiter")
_BEAT_WORDS = """
    senior sr. staff chief lead deputy associate assistant managing executive contributing guest special
    freelance principal political politics business technology tech science health sport sports news foreign
    national digital features software product data economics content marketing opinion culture media
"""
_BEATS = frozenset(_BEAT_WORDS.split())  # They stand before a job, and belong to its title.
_NO_CO_AUTHOR = re.compile(
    r"^(?:The |[A-Z]{3,} [A-Z][a-z])|\b(?:News|Online|Radio|Magazine?|Media|Group|Team|Bureau|Desk"
    r"|Universit\w+"
    r"|Institute?|College|Cent(?:er|re)|Department|Affairs|Communications?|Relations|Marketing|Research|Inc|Ltd"
    r"|GmbH|\w*[Rr]edaktion|Associated Press|Reuters|dpa|AFP|New York|San Francisco|Los Angeles|Hong Kong)\b"
    r"|^(?:Ph\.?D|M\.?D|MBA|M\.?Sc?|R\.?[DN]N?|MPH|CPA|CF[AP]|Esq)\W*$"
)
_CHINESE_FIELD = (
    "时间|日期|发布|发表|發[布表佈]|浏览|阅读|点击|字号|字体|分享|评论(?!员)|分类|标签|审核|校对|出处|摄影"
    "|出品|监制|人气|栏目"
)
# Where the names of a byline end. An everyday Chinese word must stand as a label: 时间旅人 is a name.
_END = re.compile(
    rf"""(?<![\w.-])(?:\d\d?:\d\d|\d+\s?(?:min|m\b|hour|day|week|month|year|comment|kommentar|view)
    |\d\d?(?:st|nd|rd|th)\s|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{{0,6}}\.?\s\d\d?\b
    |(?:last\s)?(?:updated|published|posted|filed|modified|edited|reviewed)\b
    |(?:aktualisiert|veröffentlicht|publié|publicado|leave\sa|no\scomments|view\sall|medically|fact[\s-]check)
    |(?:photo(?:s|graphs?|graphy)?|fotos?|illustrations?|images?|bilder|translated|editing)(?:\sby|\svon|\s?:)
    |[\w.-]++@|(?-i:on|at|in(?!\s['’]t\b|\sde)|for|from|für|via|is|ist|with\sphotos|of\sthe|under|reports)(?:\s|$))
    |(?<=.)(?:[|｜丨•●。»]|\s@|\s[-–—·/](?:\s|$))
    |(?:文章|信息|稿件|本文|新闻)?[来來]\s?源|(?:责任|責任|值班|本期|本文|执行)?[编編]\s?[辑輯](?!部)|[责責][编編]
    |(?:发布|更新|发表|添加|录入)(?:时间|日期|于)|(?<!\S)[图圖]片?\s?[:：/|｜丨]
    |(?<=\s)(?:{_CHINESE_FIELD})|(?:{_CHINESE_FIELD})[数量到次]{{0,2}}\s?[:：\d]""",
    re.IGNORECASE | re.VERBOSE,
)
_BEFORE_DATE = re.compile(
    r"(?:\s(?:on|am|le|el|em|op|il|den))?(?:(?:^|\s)\w{3,6}(?:day|tag),?|^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?)?\s*$"
)
_ASIDES = re.compile(
    r"(?:,|\s(?:and|und|&))\s[^,()&]{3,40}\((?i:photo|foto|bild|illustr|video)[^()]{0,12}\)"
    r"|(?<=.)[(（\[【<][^()（）\[\]【】<>]*[)）\]】>]?"
)
# The short words for "and" also stand inside names, so they part only two names of several words.
_JOINER = re.compile(
    r"(\s*(?:[;；、&+\t,，]|(?<!\S)(?:and|und|et|och|og|и|with|And|AND|UND|im Gespräch mit)(?!\S)"
    r"|(?<=\S )(?:y|e|i|en)(?= [A-ZÀ-Þ]\S+ [A-ZÀ-Þ])|(?<=\t)(?:y|e|i|en)(?=\t))\s*)"
)
_PARTICLE = re.compile(
    r"v[ao]n|de[lnr]?|della|di|d[ao]s?|du|l[ae]|los|[ae]l|bint?i?|ibn|te[nr]|zu|[yei]|op|af|\w{1,2}['’-].+"
)
_NOT_NAME = re.compile(
    r"by|von|par|por|authors?|autor(?:in|en)?|about(?: the author| me| us)?|über .*|author (?:bio|name"
    r"|profile)"
    r"|unknown|no author|anonymous|none|null|n/?a|undefined|guest|gast|home|share|(?:read )?more|e-?mail"
    r"|contact|(?:\w+ )?menu|see also"
    r"|website|profile|twitter|facebook|linkedin|rss|subscribe|follow|reply|comments?|topics?|tags?|categor\w+"
    r"|(?:all|more|view|see|other|latest|recent) (?:posts|articles|stories|by|from).*|your name|name|written"
    r"|publisher|discuz.*|comsenz.*|phpwind.*|dedecms|wordpress|default|true|false|super user|joomla!?|typo3"
    r"|drupal|pressemitteilung|press release|datum|quelle|source|fotos?|teilen|drucken|kontakt|agencies|news"
    r"|(?:his|her|their) .*|.*(?:侵权|请联系|版权|个人资料|该作者|看楼主).*|(?:相关|热门|推荐|更多"
    r"|最新).{0,2}"
    r"|作者(?:简介|专栏)?|佚名|未知(?:作者)?|不详|匿名|暂?无|本[站文]?(?:原创|编辑)?|原创|网络(?:整理)?|互联网|转载"
    r"|小编|编辑|记者|楼主|关注|综合|打印|关闭|收藏|回复|分享|举报|首页|正文|完|粉丝|博客|分享到|发稿|registered|joined",
    re.IGNORECASE,
)
_JUNK = re.compile(
    r"://|www\.|\S@\S|\.(?:com|net|org|cn|de)\b|[{}=$%©?!:：。？！]|^(?!\d{6,12}$)[\W\d_]*$|^[A-Za-z]$|^\d+[年時时]|^\d.*前$"
)

_CHINESE_JOB = re.compile(rf"[^\s、,，/／]{{0,20}}{REPORTER}(?!\d)[\s:：/／|｜丨]*")
_CHINESE_DEED = re.compile(
    r"(?:[/／\s]\S{0,4})?(?:综合|綜合|现场|摄影)?[报報][道導]$|(?:整理|编译|撰文|文/图|图/文|/文.*|供稿|发自\S*|\S{0,3}\d+日\w?[电電])$"
    r"|^原创\s|\S{2,4}\s?[/／]\s?(?:[摄攝]影?|图)$"
)
_CHINESE_BODY = re.compile(
    r".(?:[网網报報]|[华闻通讯]社|中心|公司|大学|学院|教授|主任|研究员|律师|办公室|委员会)$"
)


def without_label(text: str) -> str:
    label = _LEADING.match(text)
    return text[label.end() :].strip() or text if label else text


def is_full_name(text: str) -> bool:
    """Whether it has the form of a person's name, as opposed to a handle or a phrase."""
    if has_cjk(text):
        return 2 <= len(text.replace(" ", "")) <= 4 or "·" in text
    words = text.split()
    if not 2 <= len(words) <= 6 or not words[0][0].isalpha() or words[-1].islower():
        return False
    return all((word[0].isalpha() and not word[0].islower()) or _PARTICLE.fullmatch(word) for word in words)


def is_name(text: str) -> bool:
    """Whether it could be the name of a person, an account or a desk."""
    words = text.split()
    if len(words) > 3 and words[-1].islower():
        return False  # It is a sentence: "By Monday the river had risen".
    return (
        len(text) <= 60 and text.count(" ") < 6 and not _JUNK.search(text) and not _NOT_NAME.fullmatch(text)
    )


def has_job_title(text: str) -> bool:
    return not _JOBS.isdisjoint(text.lower().split())


def split_names(text: str) -> list[str]:
    """The names in a byline or a metadata field. A tab in `text` stands for the edge of an element."""
    return list(_split_names(text[:MAX_BYLINE_CHARS]))


@lru_cache(maxsize=4096)
def _split_names(text: str) -> tuple[str, ...]:
    parts = _JOINER.split(_naming_part(text))
    names: list[str] = []
    joiner, follows_job = "", False
    for before, part in zip(["", *parts[1::2]], parts[::2], strict=True):
        joiner += before
        part = _trimmed(part)
        if not part:
            continue
        is_listed = bool(joiner.strip(" \t,，"))  # By "and" or the like, which a place or an outlet never is.
        is_joined = bool(joiner.strip()) or follows_job or has_cjk(part)
        if names and part.rstrip(".") in ("Jr", "Sr", "II", "III", "IV"):
            names[-1] += f" {part}"
            continue
        if has_cjk(part):
            found = _chinese_names(part)
        else:
            found = _without_job(part, must_be_name=not names or (is_listed and not follows_job))
        joiner, follows_job = "", not found
        if names and found and not is_joined:
            break
        for name in filter(is_name, found):
            if not names or _is_co_author(name, names[0], is_listed):
                names.append(name)
    return tuple(dict.fromkeys(names))


def _naming_part(text: str) -> str:
    """A byline without its label, its remarks in brackets, and all that follows the names."""
    text = "\t".join(filter(None, map(tidy, text.split("\t"))))
    if label := _LEADING.match(text):
        text = text[label.end() :]
    for written in find_dates(text, Clock())[:1]:
        if written.start == 0:
            text = without_label(text[written.end :].lstrip(" \t-–—|·•,"))
        else:
            text = _BEFORE_DATE.sub("", text[: written.start])
    text = _CHINESE_JOB.sub("、", _ASIDES.sub(" ", text)) if not text.isascii() else _ASIDES.sub(" ", text)
    if " / " in text and all(map(is_full_name, text.split(" / "))):
        text = text.replace(" / ", ", ")
    end = _END.search(text)
    return text[: end.start()] if end else text


def _trimmed(part: str) -> str:
    part = " ".join(part.split()).strip(" -–—·⋅/:：*\"'()（）[]【】□■").removeprefix("@")
    ends_in_initial = part.endswith(".") and re.search(r"\b[A-Z]\w?\.$", part)
    return part if ends_in_initial else part.removesuffix(".")


def _without_job(part: str, *, must_be_name: bool) -> list[str]:
    """`must_be_name` says that the part stands where a name does, so that "Ann Writer" is one."""
    words, lowered = part.split(), part.lower().split()
    if lowered[:2] == ["head", "of"]:
        return []
    job = next((at for at, word in enumerate(lowered) if word in _JOBS or word.endswith(_JOB_ENDINGS)), None)
    if job is None or (must_be_name and words[0] in ("The", "Our")):
        return [part]
    start = job
    while start and lowered[start - 1] in _BEATS:
        start -= 1
    before, after = " ".join(words[:start]), " ".join(words[job + 1 :])
    if must_be_name and is_full_name(before) and lowered[0] not in _BEATS:
        return [before]
    if not before and is_full_name(after) and not has_job_title(after) and lowered[job + 1] != "of":
        return [after]
    is_handle = not before and 0 < len(after) < 6
    return [part] if start == job and (must_be_name or is_handle) else []


def _is_co_author(name: str, first: str, is_listed: bool) -> bool:
    """After a comma comes another author, or else a place or an outlet: "Ann Lee, Berlin"."""
    if _NO_CO_AUTHOR.search(name) or _CHINESE_BODY.search(name):
        return False
    return is_listed or is_full_name(name) or not is_full_name(first)


def _chinese_names(part: str) -> list[str]:
    """Spaces part Chinese names. A Japanese name or a handle may hold one."""
    part = _CHINESE_DEED.sub("", part).removesuffix(" 기자").strip()
    words = [word for word in re.split(r"[\s/／]+", part) if word]
    if (
        len(words) == 2 and len(words[0]) == len(words[1]) == 1
    ):  # Two characters, padded to the width of three.
        return ["".join(words)]
    is_japanese = len(words) == 2 and re.search("[\u3040-\u30ff]|[田藤野崎村本川木井] |[郎子]$", part)
    if is_japanese or not all(map(has_cjk, words)):
        return [part] if 0 < len(part) <= 24 else []
    people = [word for word in words if len(word) > 1 and not _CHINESE_BODY.search(word)]
    return [word for word in people or words[:1] if len(word) <= 24]
