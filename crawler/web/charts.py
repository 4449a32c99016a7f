"""The geometry of the charts. They are drawn as SVG in percent, so they fit any width with no script.

The shapes that come once for each slot are written here, since a template is slow at hundreds of them.
"""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from markupsafe import Markup

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001  Round times are those of the wall clock.
_MOST_LABELS = 6
_LONGEST_NAME = 40
_ROUND_STEPS = (1, 2, 3, 4, 5, 6, 10, 12, 15, 30)


@dataclass(frozen=True)
class Chart:
    times: Sequence[datetime]  # Where each slot starts.
    series: Sequence[tuple[str, Sequence[float | None]]]  # A name, and a value or a gap for each slot.
    ticks: Sequence[float]  # From 0 to the top.

    @classmethod
    def of(cls, times: Sequence[datetime], series: Sequence[tuple[str, Sequence[float | None]]]) -> "Chart":
        return cls(times, series, ticks(max((v or 0 for _, values in series for v in values), default=0)))

    @property
    def width(self) -> float:
        return 100 / len(self.times)

    def x(self, slot: int) -> float:
        """The middle of a slot."""
        return round((slot + 0.5) * self.width, 2)

    def y(self, value: float) -> float:
        return round(100 - 100 * value / self.ticks[-1], 2)

    def strokes(self, values: Sequence[float | None]) -> list[str]:
        """The points of each unbroken stretch."""
        stretches: list[list[str]] = [[]]
        for slot, value in enumerate(values):
            if value is None:
                stretches.append([])
            else:
                stretches[-1].append(f"{self.x(slot)},{self.y(value)}")
        # With its first point doubled, a stretch of one shows as a dot.
        return [" ".join([points[0], *points]) for points in stretches if points]

    def labels(self) -> list[tuple[float, str]]:
        """A few places on the time axis, at round times where there are any."""
        step = self._step()
        least = math.ceil(len(self.times) / _MOST_LABELS)
        every = next((size for size in _ROUND_STEPS if size >= least), least)
        pattern = "%H:%M"
        if step * every >= timedelta(days=60):
            pattern = "%Y-%m"
        elif step * every >= timedelta(days=1):
            pattern = "%m-%d"
        return [
            (self.x(slot), time.strftime(pattern))
            for slot, time in enumerate(self.times)
            if (time.replace(tzinfo=None) - _EPOCH) // step % every == 0
        ]

    def bars(self, values: Sequence[float | None]) -> Markup:
        width, shapes = 0.76 * self.width, []
        for slot, value in enumerate(values):
            if value:
                left, top = self.x(slot) - width / 2, min(self.y(value), 99)
                shapes.append(
                    f'<rect x="{left:.2f}" y="{top}" width="{width:.2f}" height="{100 - top:.2f}"/>'
                )
        return Markup("".join(shapes))

    def slots(self, unit: str) -> Markup:
        """What shows a slot's time and values when the pointer is over it."""
        pattern = "%Y-%m-%d" if self._step().days else "%m-%d %H:%M"
        hints = [time.strftime(pattern) for time in self.times]
        for name, values in self.series:
            label = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
            for slot, value in enumerate(values):
                if value is not None:
                    hints[slot] += f"\n{label}: {number(value)}{unit}"
        width = self.width
        shapes = (
            f'<rect class="slot" x="{slot * width:.2f}" width="{width:.2f}" height="100">'
            f"<title>{html.escape(hint)}</title></rect>"
            for slot, hint in enumerate(hints)
        )
        return Markup("".join(shapes))

    def _step(self) -> timedelta:
        return self.times[1] - self.times[0] if len(self.times) > 1 else timedelta(hours=1)


def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}".removesuffix(".0")


def ticks(highest: float) -> list[float]:
    """0 and up to five whole, round values, the last of which is at least `highest`."""
    power = 10 ** math.floor(math.log10(max(highest / 5, 1)))
    step = next(size * power for size in (1, 2, 5, 10) if size * power * 5 >= highest)
    return [step * index for index in range(max(math.ceil(highest / step), 1) + 1)]
