import re

from hypothesis import given
from hypothesis import strategies as st

from shardcrawl.pipelines.search.ids import Cursor, Ids

IDS = Ids(b"one secret")


@given(st.integers(1, 2**63))
def test_an_id_reads_back_only_under_its_secret(row_id):
    text = IDS.item_text(row_id)
    assert re.fullmatch("[a-z2-7]{26}", text)
    assert IDS.item(text) == row_id
    assert Ids(b"another secret").item(text) is None


def test_ids_never_change():
    """They are in people's bookmarks."""
    assert IDS.item_text(1) == "tieyaxdc3swz52gcsiknsumioa"


def test_no_change_of_one_letter_gives_an_id():
    text = IDS.item_text(42)
    changed = {
        text[:at] + letter + text[at + 1 :]
        for at in range(26)
        for letter in "abcdefghijklmnopqrstuvwxyz234567"
    }
    assert [other for other in changed if IDS.item(other) is not None] == [text]


@given(st.text())
def test_made_up_text_is_nothing(text):
    assert IDS.item(text) is None and IDS.cursor(text) is None


def test_ids_and_cursors_do_not_mix():
    cursor = Cursor(3, 2**64 - 1, backward=True)
    assert IDS.cursor(IDS.cursor_text(cursor)) == cursor
    assert IDS.item(IDS.cursor_text(Cursor(0, 1))) is None
    assert IDS.cursor(IDS.item_text(1)) is None
