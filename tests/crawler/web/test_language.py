import re
from pathlib import Path

import pytest

from shardcrawl.crawler import web
from shardcrawl.crawler.sites import Cause
from shardcrawl.crawler.web.language import CHINESE, MESSAGES, Language


def test_every_text_has_its_chinese_and_none_is_left_over():
    folder = Path(web.__file__).parent
    source = "".join(file.read_text("utf-8") for file in [*folder.rglob("*.py"), *folder.glob("templates/*")])
    assert set(re.findall(r'\b(?:_|say)\(\s*"([^"]+)"', source)) == set(CHINESE)
    for english, chinese in CHINESE.items():
        assert set(re.findall(r"\{\w+}", english)) == set(re.findall(r"\{\w+}", chinese)), english


@pytest.mark.parametrize(
    ("accepted", "expected"),
    [
        ("zh-CN,zh;q=0.9,en;q=0.8", "zh-Hans"),
        ("en;q=0.5, zh-TW", "zh-Hans"),
        ("en-GB,zh;q=0.9", "en"),
        ("de", "en"),
    ],
)
def test_the_browsers_preference_decides(open_app, accepted, expected):
    assert f'<html lang="{expected}"' in open_app().get("/", headers={"Accept-Language": accepted}).text


def test_numbers_and_plurals():
    english, chinese = Language("en"), Language("zh")
    assert [english.say("{n} result|{n} results", n=n) for n in (1, 1200)] == ["1 result", "1,200 results"]
    assert (english.short(1_500_000), chinese.short(1_500_000)) == ("1.5M", "150万")
    assert [english.duration(s) for s in (0.25, 45, 900, 7200)] == ["0.25 s", "45 s", "15 min", "2 h"]


def test_every_cause_of_a_sites_health_has_its_chinese():
    for cause in Cause:
        for template in (cause.why, cause.next_step):
            chinese = Language("zh").explain(template.format(detail="D", url="U"))
            assert not re.search(r"\.( |$)", chinese), chinese


def test_a_message_is_translated_sentence_by_sentence_and_within_its_gaps():
    assert all(english.count("{}") == chinese.count("{}") for english, chinese in MESSAGES.items())
    explain = Language("zh").explain
    assert (
        explain("It does not answer: cannot connect to a.example:80.")
        == "站点没有响应：无法连接 a.example:80。"
    )
    assert explain("It answers with {0}. Something else.") == "站点返回 {0}。Something else."
