"""Rows as aligned text."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

_WIDEST = 70  # A longer cell pushes its own line out, and no other.


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """One line a row, under the head. No lines if there are no rows. Whole numbers stand to the right."""
    lines = list(rows)
    if not lines:
        return []
    columns = [_column(name, values) for name, *values in zip(head, *lines, strict=True)]
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _column(name: object, values: list[object]) -> list[str]:
    cells = [
        f"{value:,}" if isinstance(value, int) else " ".join(str(value).split()) for value in (name, *values)
    ]
    width = min(_WIDEST, max(map(cell_len, cells)))
    numbers = all(isinstance(value, int) for value in values)
    pads = [" " * (width - cell_len(cell)) for cell in cells]
    return [pad + cell if numbers else cell + pad for cell, pad in zip(cells, pads, strict=True)]
