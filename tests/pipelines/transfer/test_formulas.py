import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardcrawl.pipelines.transfer.formulas import escape, unescape

CELLS = st.text("'=+-@;\t\r\n a＝")


@given(CELLS)
def test_escape_is_undone_exactly(cell):
    assert unescape(escape(cell)) == cell


@given(CELLS)
def test_no_cell_begins_a_formula_with_either_separator(cell):
    assert not any(part.startswith(tuple("=+-@\t\r\n＝")) for part in escape(cell).split(";"))


@pytest.mark.parametrize("cell", ["'Tis the season", "a=b", "Ann; @bob", "标题", ""])
def test_harmless_cells_stay_as_they_are(cell):
    assert escape(cell) == cell == unescape(cell)
