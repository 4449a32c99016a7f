"""How far a long command is: a bar on a terminal, and a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

Show = Callable[[str, float, float | None], None]  # The step, how much is done, and the total if known.

_LOG_EVERY_S = 30


@contextmanager
def progress_bar() -> Iterator[Show]:
    """Nothing shows before the first call, and the bar is gone at the end."""
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    with ExitStack() as stack:
        draw: Show | None = None

        def show(text: str, done: float, total: float | None) -> None:
            nonlocal draw
            draw = draw or stack.enter_context(_bar())
            draw(text, done, total)

        yield show


def _log_lines() -> Show:
    logged = time.monotonic()

    def show(text: str, done: float, total: float | None) -> None:
        nonlocal logged
        if time.monotonic() - logged >= _LOG_EVERY_S:
            logged = time.monotonic()
            print(f"shardcrawl: {f'{done / total:.0%}: ' if total else ''}{text}", file=sys.stderr)

    return show


@contextmanager
def _bar() -> Iterator[Show]:
    # Every command's module is imported at each start, and few runs need rich.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    with bar, logs_above_display():
        task = bar.add_task("", total=None)
        yield lambda text, done, total: bar.update(task, description=text, completed=done, total=total)


@contextmanager
def logs_above_display() -> Iterator[None]:
    """Enter it inside a live display, where `sys.stderr` is a stand-in whose lines are not drawn over."""
    handlers = [each for each in logging.root.handlers if type(each) is logging.StreamHandler]
    streams = [handler.setStream(sys.stderr) for handler in handlers]
    try:
        yield
    finally:
        for handler, stream in zip(handlers, streams, strict=True):
            handler.setStream(stream or handler.stream)
