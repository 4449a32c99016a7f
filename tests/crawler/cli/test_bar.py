import logging
import sys

from shardcrawl.crawler.cli import bar


def test_a_log_gets_a_line_only_now_and_then(capsys, monkeypatch):
    with bar.progress_bar() as show:
        show("soon", 1, 4)
        monkeypatch.setattr(bar, "_LOG_EVERY_S", 0)
        show("copying", 1, 4)
        show("reading", 0, None)
    assert capsys.readouterr().err == "shardcrawl: 25%: copying\nshardcrawl: reading\n"


def test_on_a_terminal_warnings_print_above_the_bar(capsys, monkeypatch):
    terminal = sys.stderr
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    handler = logging.StreamHandler(terminal)
    monkeypatch.setattr(logging.root, "handlers", [handler])
    with bar.progress_bar() as show:
        assert capsys.readouterr().err == ""
        show("copying", 1, 4)
        assert handler.stream is not terminal
        logging.warning("careful")
    assert handler.stream is terminal
    shown = capsys.readouterr().err
    assert "copying" in shown and "careful" in shown
