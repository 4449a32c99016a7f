"""The wording of pages that stand in for a post: it is gone, or the visitor is turned away."""

import re

_THING = r"(?:page|post|article|story|entry|content|video|topic|thread|item|file|document|url|resource)"
_CHINESE_THING = "(?:[页頁]面|网页|網頁|文章|[内內]容|[帖贴]子|主[题題]|博文|微博|日志|视频|回答|链接|资源)"
_CHINESE_MISSING = "不存在|[删刪]除|未找到|找不到|没有?找到|不见了|走丢|已失效|已下[线架]"

# Both are for a search in a heading or in a short page. A long text may well be about such things.
GONE = re.compile(
    rf"\b(?:404|410)\W*(?:error|not found|gone)|\bno such {_THING}\b"
    r"|^\W*(?:(?:http )?error\W*)?(?:404|410)\b(?!\W*(?:[a-z]+ ){4})"
    r"|^\W*(?:not found|nothing (?:found|here)|gone)\W*(?:$|[|–-])"
    rf"|\b{_THING}\b(?: (?:that )?you(?:['’]re| are| were)? (?:looking for|requested))?"
    r"(?: (?:is|was|has|had|been|may have))* (?:not found|deleted|removed|taken down|expired"
    r"|not available|no longer (?:available|exists?)|(?:does not|doesn['’]t) exist"
    r"|(?:could ?n[o'’]t|can ?n?[o'’]t) be found)"
    rf"|\b(?:could ?n[o'’]t|can ?n?[o'’]t) find (?:the|that|this) {_THING}\b"
    r"|\bdomain (?:name )?(?:is|may be) for sale|\bbuy this domain"
    r"|\bseite (?:wurde |konnte )?nicht gefunden(?: werden)?|\bpage (?:non trouvée|introuvable)"
    r"|página no encontrada|страница не найдена|ページが見つかりません(?:でした)?"
    rf"|{_CHINESE_THING}[^，。！,.!]{{0,10}}(?:{_CHINESE_MISSING})"
    rf"|(?:找不到|未找到|没有找到|无法找到)[^，。！,.!]{{0,8}}{_CHINESE_THING}"
    r"|此内容因违规无法查看|域名(?:正在)?(?:出售|转让)",
    re.IGNORECASE,
)
THROTTLE = re.compile(
    r"too many (?:requests|visits|hits|connections|page ?views)|rate[ -]limit|unusual traffic"
    r"|(?:requests?|browsing|going|visiting) (?:\w+ )?too (?:fast|quickly|frequent(?:ly)?)|zu viele anfragen"
    r"|(?:访问|訪問|请求|請求|操作|刷新|过于|過於)\w{0,4}(?:[频頻][繁率]|[太过過][快多])|频繁(?:访问|请求)|[系统服务器]{2,3}繁忙",
    re.IGNORECASE,
)
CHALLENGE = re.compile(
    r"captcha|just a moment|attention required|are you (?:a )?(?:human|robot)|not a (?:ro)?bot\b"
    r"|verify(?:ing)? (?:that )?you are (?:a )?human|checking your browser"
    r"|验证码|驗證碼|[安人][全机]验证|访问验证|环境异常",
    re.IGNORECASE,
)
LOGIN = re.compile(
    r"\b(?:log|sign) ?in (?:to (?:continue|view|see|read|access)|required)"
    r"|please (?:log|sign) ?in|^\W*(?:log|sign) ?in\W*(?:$|[|–-])|请先?登[录陆]|登[录陆]后",
    re.IGNORECASE,
)
CONSENT = re.compile(
    r"before you continue|(?:value|respect|care about) your privacy|your privacy (?:choices|matters)"
    r"|\b(?:uses?|accept|allow) (?:all |our |the use of )?cookies|cookie[ -](?:consent|wall|notice)"
    r"|consent (?:is )?required|verwende[nt] cookies|utilis\w+ des cookies|(?:使用|接受|同意).{0,6}cookie",
    re.IGNORECASE,
)
_UNAVAILABLE = (
    r"access denied|403\W*forbidden|\bmaintenance\b|temporarily (?:unavailable|down)|service unavailable"
    r"|try (?:again )?later|(?:internal )?server error|bad gateway|database (?:connection|error)"
    r"|enable javascript|频繁|维护|維護|繁忙|稍[后候]再?重?试|拒绝访问"
)
TURNED_AWAY = re.compile(
    f"{THROTTLE.pattern}|{CHALLENGE.pattern}|{LOGIN.pattern}|{_UNAVAILABLE}", re.IGNORECASE
)

# These tell of an error only in a headline that says nothing else.
_FAULT = re.compile(
    r"\b(?:(?:an )?error(?: occurred)?|fehler|erreur|forbidden|not found|40[0134]|410|429|50[023])\b"
    r"|出错|[错錯][误誤]|提示信息|系统提示",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"\b(?:oops|whoops|sorry|please|http|page|th(?:e|at|is)|die)\b"
    r"|很?抱歉|对不起|[您你](?:所?要?访问|查找)的|请输入|访问|过于|[页頁]面?|提示|[该此了啦请]",
    re.IGNORECASE,
)


def is_error_headline(headline: str) -> bool:
    """Whether the headline is an error message and nothing more. "Why 404 errors happen" is not."""
    if len(headline) > 100:
        return False
    rest = _FAULT.sub(" ", TURNED_AWAY.sub(" ", GONE.sub(" ", headline)))
    return rest != headline and not re.search(r"\w", _COURTESY.sub("", rest))
