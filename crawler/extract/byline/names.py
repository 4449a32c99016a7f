"""Names out of bylines: without labels, job titles, outlets, places and dates."""

import re
from functools import lru_cache

from shardcrawl.crawler.extract.text import has_cjk, tidy

MAX_BYLINE_CHARS = 600

# What stands before a name. The bare nouns need a colon, since "Author 7" may be somebody's whole name.
LABEL = (
    r"(?:(?:(?:written|posted|published|submitted|reported|reporting|story|words|text|article|analysis"
    r"|opinion"
    r"|review|created|authored|contributed|started|compiled|interview|guest post|essay|column"
    r"|commentary|recipe|writing|(?:all |more )?(?:posts|articles)|story and photos|text and photos"
    r"|words and photos|blog|post|report)\s)?by"
    r"|(?:(?:geschrieben|verfasst|veröffentlicht|erstellt|gepostet|eingestellt|eine? \w+|text|interview"
    r"|(?:gast)?(?:beitrag"
    r"|kommentar)|mehr|(?:alle )?(?:beiträge|artikel)|aus \w+|analyse|kolumne|bericht"
    r"|rezension)\s)?von(?:\sunsere[mr])?"
    r"|(?:(?:écrit|publié|posté|rédigé|propos recueillis)\s)?par|aus \w+ berichte[tn]"
    r"|(?:(?:escrito|publicado|postado)\s)?por"
    r"|(?:(?:geschreven|geplaatst|gepost)\s)?door|(?:scritto|pubblicato)\sda"
    r"|(?:(?:skrevet|skriven)\s)?a[vf]|di|przez)(?:\s?:\s*|\s+|$)"
    r"|(?:authors?|author\(s\)|autor(?:in|en|a|es|e|\*in)?|auteure?s?|writer|text[eo]?|tekst"
    r"|verfasser(?:in)?|(?:gast|beitrags-?)autor(?:in)?|text (?:und|&) (?:fotos?|bilder)|автор"
    r"|penulis|yazar|tác giả|著者|筆者|執筆|投稿者|작성자|글쓴이)\s?[:：]\s*"
)
CJK_LABEL = (
    r"(?:(?:(?:本文|原文|文章|原创|本期)?作\s?者|撰\s?[文稿写]人?|执笔人?|主笔|采写|文字|图文|文/图|图/文|文、图"
    r"|发帖人|发布者|楼主|博主|文(?!/图))\s*[:：/／|｜丨︱│]|作者[\]】])\s*"
)
REPORTER = r"(?:记者|記者|通讯员|通訊員|实习生|评论员|特派员|撰稿人|特约撰稿)"
BYLINE_START = re.compile(rf"(?:^|\t)(?:{LABEL}|{CJK_LABEL}|来源[:：])", re.IGNORECASE)
_LEADING = re.compile(rf"^[\s\W_]{{0,6}}?(?:{LABEL}|{CJK_LABEL}|作者\s+)", re.IGNORECASE)
_ROLE_WORDS = (
    r"editors?|editor-in-chief|writers?|reporters?|correspondents?|columnist|contributors?"
    r"|journalist[ei]?n?|critic"
    r"|photographer|producer|analyst|director|manager|founder|co-founder|ceo|cto|president|professor"
    r"|researcher"
    r"|scientist|engineer|developer|designer|consultant|specialist|strategist|officer|intern|fellow"
    r"|advocate|anchor"
    r"|architect|\w+ologist|economist|historian|lecturer|\w*redakteur(?:in)?|\w*korrespondent(?:in)?"
    r"|\w*mitarbeiter(?:in)?|redaktionsmitglied|beitragsautor|autor(?:in)?|author|rédact(?:eur|rice)"
    r"|periodista"
    r"|redactora?|moderator|administrator|staff|head of|vp|chief"
)
_RANKS = (
    r"senior|sr\.|junior|staff|chief|lead|deputy|associate|assistant|managing|executive|contributing|guest"
    r"|special"
    r"|freelance|principal|political|politics|business|technology|tech|science|health|sports?|news|foreign"
    r"|national"
    r"|digital|features|software|product|data|economics|environment|education|investigative|opinion|culture"
    r"|media"
)
_ROLE = re.compile(rf"\b(?:{_ROLE_WORDS})\b", re.IGNORECASE)
_ROLE_AFTER = re.compile(rf"\s(?:(?:{_RANKS})\s){{0,4}}(?:{_ROLE_WORDS})\b.*", re.IGNORECASE)
_ROLE_BEFORE = re.compile(
    rf"^(?:(?:{_RANKS})\s){{0,4}}(?:{_ROLE_WORDS})\s(?=[^\W\d]\S+\s[^\W\d])", re.IGNORECASE
)
_RANK = re.compile(rf"\b(?:{_RANKS})\b", re.IGNORECASE)
_MONTH = (
    r"(?:jan(?:uary?|vier)?|feb(?:ruary?)?|mar(?:ch|s)?|märz|apr(?:il)?|ma[iy]|jun[ei]?|jul[iy]?|aug(?:ust)?"
    r"|sept?(?:ember)?|o[ck]t(?:ober)?|nov(?:ember)?|de[cz](?:ember)?)"
)
# Where the names of a byline end.
_END = re.compile(
    rf"""(?<![\w.-])(?:{_MONTH}\.?\s\d|\d{{1,2}}(?:st|nd|rd|th|\.)?\s{_MONTH}\b
    |\d{{1,4}}[-/.年]\s?\d{{1,2}}[-/.月]
    |\d{{1,2}}:\d\d|\d+\s?(?:min|hour|day|week|month|year|comment|kommentar|view)
    |(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|(?:last\s)?(?:updated|published|posted|filed|modified)\b
    |(?:aktualisiert|veröffentlicht|publié|publicado|leave\sa|no\scomments|follow|view\sall|edited|reviewed)\b
    |(?:photo(?:s|graphs?|graphy)?|fotos?|illustrations?|images?|bilder|translated|editing
        |additional\sreporting|(?:medically|fact)[\s-]\w+)(?:\sby|\svon|\s?:)|(?-i:Fotos?|Share)\s|[\w.-]++@
    |(?-i:on|at|in|for|For(?=\s\w+)|from|am|um|für|aus|le|el|em|op|via|is|ist|with\sphotos|of\sthe|under|avec
        |reports)(?:\s|$))|\s[»@]""",
    re.IGNORECASE | re.VERBOSE,
)
_BEFORE_NAME = re.compile(
    r"^(?:(?-i:About (?=[A-Z]\w+ [A-Z]))"
    rf"|(?:{_MONTH}\.? \d\d?,? \d{{4}}|\d\d?\.? {_MONTH} \d{{4}}|[\d./-]{{8,10}})\s*+[-–—|·•]\s*+)",
    re.IGNORECASE,
)
_AGENCY = re.compile(
    r"(?<=\w) (?:Associated Press|Reuters|(?<=[a-z] )[A-Z]{2,4} News|(?:und|and) (?:dpa|AFP))$"
)
_NOT_CO_AUTHOR = re.compile(
    r"\b(?:The|News|Press|Times|Post|Daily|Today|Online|Radio|Magazine?|Media|Group|Team|Staff|Service"
    r"|Bureau|Desk"
    r"|Universit\w+|Institute?|College|School|Cent(?:er|re)|Office|Department|Affairs|Communications?"
    r"|Relations"
    r"|Marketing|Research|Inc|Ltd|GmbH|\w*[Rr]edaktion|Studio|City)\b"
    r"|^(?:New|San|Los|Las|São|Hong|Tel|Buenos|Bad|Washington|United) "
)
_PICTURES_BY = re.compile(
    r"(?:,|\s(?:and|und|&))\s[^,()&]{3,40}\((?i:photo|foto|bild|illustr|video|gra[fp]|picture)[^()]{0,12}\)"
)
_BRACKETS = re.compile(r"[(（\[【<][^()（）\[\]【】<>]*[)）\]】>]?")
_JOINER = re.compile(
    r"(\s*(?:[;；、&+\t]|(?<!\S)(?:and|und|et|y|e|en|och|og|i|и|with|And|AND|UND)(?!\S)|[,，])\s*)"
)
_BREAK = re.compile(r"[|｜•●]|\s[-–—·/]\s|(?<=\t)[-–—·/]|\s[-–—·/](?=\t|$)")
_PARTICLES = re.compile(r"v[ao]n|de[lnr]?|della|di|d[ao]s?|du|l[ae]|los|[ae]l|bin|ibn|te[nr]|zu|y")
_SUFFIX = re.compile(r"(?:Jr|Sr|II|III|IV)\.?")
_DEGREE = re.compile(r"(?:Ph\.?D|M\.?D|MBA|M\.?Sc?|R\.?[DN]|MPH|CPA|CFA|Esq)\.?")
_NOT_NAME = re.compile(
    r"(?:by|von|par|por|authors?|autor(?:in|en)?|about(?: the author| me| us)?|über .*|unknown"
    r"|no author"
    r"|anonymous|none|null|n/?a"
    r"|undefined|guest|gast|home|share|more|read more|e-?mail|contact|website|profile|twitter"
    r"|facebook|linkedin|rss"
    r"|subscribe|comments?|(?:all|more|view|see|other|latest|recent) (?:posts|articles|stories|by"
    r"|from).*|your name"
    r"|publisher|discuz.*|comsenz.*|phpwind.*|dedecms|wordpress|author ?name|name|default|true|false"
    r"|super user|joomla!?|typo3|drupal|pressemitteilung|press release|stand|datum|quelle|source|fotos?"
    r"|teilen|drucken|kontakt"
    r"|\d+ uhr|暂无|打印|关闭|agencies|agenturen|nachrichten|news|(?:his|her|their|my|our) .*"
    r"|.*(?:侵权|请联系|版权).*|(?:相关|热门|推荐|更多|最新)(?:文章|阅读|新闻|作者|内容|资讯)?|网络整理|作者[简介专栏]{2}"
    r"|作者|佚名|未知|不详|匿名|无|本站|本站原创|原创|网络|互联网|转载|小编|编辑|记者|楼主|关注|来源|未知作者|本站编辑|综合)",
    re.IGNORECASE,
)
_JUNK = re.compile(r"://|www\.|\S@\S|\.(?:com|net|org|cn|de)\b|[{}=$%©?!:：。]|^[\W\d_]*$", re.IGNORECASE)

_CJK_FIELDS = (
    "时间|日期|发布|发表|發[布表佈]|浏览|阅读|点击|字号|字体|分享|评论|分类|标签|审核|校对|出处|摄影|出品|监制"
    "|打印|人气|热度|栏目|访问|原标题"
)
_HAN = "\u3400-\u9fff\U00020000-\U0003134f"
# The next field of a Chinese byline. Everyday words must stand as a label: 时间旅人 is a name.
_CJK_END = re.compile(
    r"(?:文章|信息|稿件|本文|新闻)?来\s?源|來源|(?:责任|責任|值班|本期|本文|执行)?[编編]\s?[辑輯](?!部)|[责責][編编]"
    r"|(?:发布|更新|发表|添加|录入)(?:时间|日期|于)|(?<!\S)[图圖]片?\s?[:：/|｜丨]"
    rf"|(?<=\s)(?:{_CJK_FIELDS})|(?:{_CJK_FIELDS})[数量到次]{{0,2}}\s?[:：\d]|\d{{2,4}}[-/.年]\d|[。|｜丨]"
)
_CJK_ROLE = re.compile(
    rf"[^\s、,，/／]{{0,20}}{REPORTER}(?![\d]|$)[\s:：/／]*|(?<!\S)[^\s、,，/／]{{0,20}}{REPORTER}$"
)
_CJK_TAIL = re.compile(
    r"(?:综合|綜合|现场|整理|摄影|編譯)?[报報][道導]$|(?:整理|编译|撰文|文/图|图/文|/文|/摄|供稿|发自\S*|(?:台北|北京)?\d+日\w?[电電]|电)$"
)
_CJK_PERSON = re.compile(rf"[{_HAN}]{{2,4}}|[{_HAN}]{{1,8}}[·•][{_HAN}·]{{1,12}}")
_CJK_NOT_PERSON = re.compile(
    r"(?:[网报社部局室处院厅会站县市省区]|中心|公司|大学|教授|主任|研究员|律师|摄|图|文|北京|上海|台北|综合)$"
)
_COMMON_SURNAMES = frozenset(
    "王李张刘陈杨黄赵吴徐孙朱胡郭何罗郑梁宋唐许邓冯韩曹曾彭肖蔡潘董袁蒋杜魏吕丁沈姚卢傅钟姜崔谭廖汪戴贾邱侯邹熊孟秦阎薛尹段郝龚邵"
)
_SURNAMES = frozenset(
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许邓冯韩曹曾彭肖萧蔡潘田董袁于余叶蒋杜苏魏程吕丁沈任姚卢傅钟姜崔谭廖范汪陆金石戴贾韦夏邱方侯邹熊孟秦白"
    "江阎闫薛尹段雷黎史龙陶贺顾毛郝龚邵万钱严赖覃洪武莫孔汤向常温康施文牛樊葛邢安齐易乔伍庞颜倪庄聂章鲁岳翟殷詹申欧耿关兰焦俞左柳甘祝包宁尚符舒阮柯纪梅童凌毕"
    "单季裴霍涂成苗谷盛曲翁冉骆蓝路游辛靳管柴蒙鲍华喻祁蒲房滕屈饶解牟艾尤阳时穆农司卓古吉缪简车项连芦麦褚娄窦戚岑景党宫费卜冷晏席卫米柏宗瞿桂全佟应臧闵苟邬边"
    "卞姬师和仇栾隋商刁沙荣巫寇桑郎甄丛仲虞敖巩明佘池查麻苑迟邝官封谈匡鞠惠荆乐冀郁胥南班储原栗燕楚鄢劳谌奚皮粟冼蔺楼盘满闻位厉伊仝区郜海阚花权强帅屠豆朴盖练廉"
    "禹井祖漆巴丰支卿国狄平计索宣晋相初门云容敬来扈晁芮都普阙浦戈伏鹿薄邸雍辜羊阿乌母裘亓修邰赫杭况那宿鲜印逯隆茹诸战慕危玉银亢嵇公哈湛宾戎勾茅利於居揭干但尉冶斯元束檀衣信展阴昝智幸奉植衡富尧闭由付代上令皇"
    "張劉陳楊黃趙吳孫馬羅鄭謝許鄧馮韓蕭葉蔣蘇呂盧鍾譚陸賈韋鄒閻龍賀顧龔萬錢嚴賴湯溫齊喬龐顏莊聶魯歐關蘭紀畢藍簡連"
)


def without_label(text: str) -> str:
    return _LEADING.sub("", text, 1).strip() or text


def is_chinese_name(text: str) -> bool:
    if "·" in text or "•" in text:
        return _CJK_PERSON.fullmatch(text) is not None
    if (
        len(text) == 4
        and text[:2] not in ("欧阳", "司马", "上官", "诸葛", "皇甫", "司徒", "令狐")
        and text[1] not in _SURNAMES
    ):
        return False
    return text[:1] in _SURNAMES and _CJK_PERSON.fullmatch(text) is not None


def is_usual_chinese_name(text: str) -> bool:
    """Strict enough for a name with no label: a common surname, and not the start of a common word."""
    return (
        len(text) in (2, 3)
        and text[0] in _COMMON_SURNAMES
        and is_chinese_name(text)
        and not _CJK_NOT_PERSON.search(text)
    )


def is_full_name(text: str) -> bool:
    """Whether it has the form of a person's name, as opposed to a handle or a phrase."""
    if has_cjk(text):
        return is_chinese_name(text)
    words = text.split()
    return 2 <= len(words) <= 5 and all(
        not word[0].islower() and word[0].isalpha()
        if not _PARTICLES.fullmatch(word)
        else word is not words[-1]
        for word in words
    )


def is_name(text: str) -> bool:
    """Whether it could be the name of a person, an account or a desk."""
    return (
        len(text) <= 60 and text.count(" ") < 6 and not _JUNK.search(text) and not _NOT_NAME.fullmatch(text)
    )


def split_names(text: str) -> list[str]:
    """The names in a byline or a metadata field. A tab in `text` marks the edge of an element."""
    return list(_split_names(text[:MAX_BYLINE_CHARS]))


@lru_cache(maxsize=4096)
def _split_names(text: str) -> tuple[str, ...]:
    text = "\t".join(filter(None, map(tidy, text.split("\t"))))
    text = _LEADING.sub("", text, 1)
    names = _cjk_names(text) if has_cjk(text.partition("\t")[0]) else _western_names(text)
    return tuple(dict.fromkeys(name for name in names if is_name(name)))


def _western_names(text: str) -> list[str]:
    text = _BRACKETS.sub("", _PICTURES_BY.sub("", text) if "(" in text else text).strip()
    text = _AGENCY.sub("", _BEFORE_NAME.sub("", text)).replace(" im Gespräch mit ", " und ")
    if " / " in text and all(map(is_full_name, text.split(" / "))):
        text = text.replace(" / ", ", ")
    for pattern in (_END, _BREAK, _CJK_END):
        if match := pattern.search(text, pattern is not _END):
            text = text[: match.start()]
    parts = _JOINER.split(text)
    names: list[str] = []
    joiner, after_role = "", False
    for index in range(0, len(parts), 2):
        joiner += parts[index - 1] if index else ""
        part = parts[index].strip(" -–—·/:*\"'").removeprefix("@")
        part = part.removesuffix(".") if not re.search(r"\b[A-Z]\w?\.$", part) else part
        if not part:
            continue
        listed = bool(joiner.strip(" \t,，"))  # By "and" or the like, which a place or an outlet never is.
        apart = not joiner.strip() and not (after_role and is_full_name(part))
        after_role = False
        joiner = ""
        if names and _SUFFIX.fullmatch(part):
            names[-1] += f" {part}"
        elif name := _without_role(part, leads=not names or listed):
            if not names:
                names += [name] if is_name(name) else []
            elif apart:
                break
            elif not _DEGREE.fullmatch(name) and (listed or _belongs(name, names[0], parts[index + 1 :])):
                names.append(name)
        else:
            after_role = True
    return names


def _without_role(part: str, leads: bool) -> str:
    """`leads` says that the part stands where a name must, so that "Ann Writer" is one."""
    if not _ROLE.search(part):
        return part
    after = _ROLE_AFTER.search(part)
    if after and is_full_name(part[: after.start()]) and not _RANK.search(part[: after.start()]):
        return part[: after.start()]
    rest = _ROLE_BEFORE.sub("", part)
    if rest != part and is_full_name(rest) and not _ROLE.search(rest):
        return rest
    is_handle = part[-1].isdigit() or (_ROLE.match(part) and " " in part and len(part.rpartition(" ")[2]) < 6)
    return (
        part
        if is_handle
        or (leads and (not _ROLE_AFTER.search(part) or (part.count(" ") == 1 and not _RANK.match(part))))
        else ""
    )


def _belongs(name: str, first: str, rest: list[str]) -> bool:
    """After a comma comes another author, or else a place or an outlet: "Ann Lee, Berlin"."""
    if _NOT_CO_AUTHOR.search(name) or (re.match("[A-Z]{3}", name) and not first.isupper()):
        return False
    return is_full_name(name) or not is_full_name(first) or any(joiner.strip(" \t,") for joiner in rest[::2])


def _cjk_names(text: str) -> list[str]:
    text = _BRACKETS.sub(" ", re.split(r"[\[【](?:来源|编辑|时间|日期)", text)[0].strip("()（）[]【】 "))
    text = re.sub(r"(?<=[者员生])\s?[|｜丨]|^原创\s|\s\S{2,4}[报報][道導]$", " ", text)
    if end := _CJK_END.search(text):
        text = text[: end.start()]
    reported = _CJK_ROLE.search(text) is not None
    text = _CJK_ROLE.sub(" ", text).strip(" \t:：")
    parts = [_CJK_TAIL.sub("", part) for part in re.split(r"[\s、,，;；/／&]+", text)]
    parts = [part.strip("()（）[]【】:：-—") for part in parts if part]
    if (
        len(parts) == 2 and len(parts[0]) == len(parts[1]) == 1
    ):  # Two characters, padded to the width of three.
        return ["".join(parts)]
    people = [
        part
        for part in parts
        if is_chinese_name(part)
        and not (len(part) > 3 and _CJK_NOT_PERSON.search(part))
        and part[-1] not in "网报"
    ]
    people = [part for part in people if part not in ("文图", "上海", "台北", "成都", "南京")]
    if reported and not people:  # Not every name is Han: 格桑边觉.
        people = [
            part for part in parts[:1] if _CJK_PERSON.fullmatch(part) and not _CJK_NOT_PERSON.search(part)
        ]
    if re.search(r"[\u3040-\u30ff\uac00-\ud7af]", text) or not (people or reported):
        # A handle, a desk or a Japanese name may hold spaces.
        fields = re.split(r"[、,，;；]", re.sub(r"\t?([、,，;；])\t?", r"\1", text).partition("\t")[0])
        return [field.strip().removesuffix(" 기자") for field in fields if 0 < len(field) <= 24]
    if not reported and re.search("[、,，]", text) and " " not in text:
        return [part for part in parts if part in people or not _CJK_NOT_PERSON.search(part)]
    return people if reported or len(parts) == len(people) or parts[0] in people or " " in text else parts[:1]
