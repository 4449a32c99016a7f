import pytest

from shardcrawl.pipelines.errors import ConfigError, UnavailableError
from shardcrawl.pipelines.outage import Outage, wait_out

AWAY = UnavailableError("Away.")


def failing(*errors):
    left = list(errors)

    def call():
        if left:
            raise left.pop(0)
        return "done"

    return call


def test_a_call_is_repeated_with_growing_pauses_and_one_warning(caplog):
    pauses = []
    assert wait_out(failing(*[AWAY] * 8), 600, pauses.append) == "done"
    assert pauses == [0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 2, 2]
    assert caplog.text.count("Away.") == 1


def test_other_errors_are_not_waited_for():
    with pytest.raises(ConfigError):
        wait_out(failing(ConfigError("Wrong.")), 600)


@pytest.mark.parametrize(("seconds", "stopped"), [(0, False), (600, True)])
def test_no_time_or_a_stop_gives_up_at_once(seconds, stopped):
    with pytest.raises(UnavailableError):
        wait_out(failing(AWAY), seconds, lambda _: stopped)


def test_each_outage_gets_the_whole_time():
    times = iter([0, 9, 100, 109.99, 110])
    outage = Outage(10, times.__next__)
    outage.failed(AWAY)
    outage.succeeded()
    outage.failed(AWAY)
    assert outage.failed(AWAY) == pytest.approx(0.01)
    with pytest.raises(UnavailableError, match=r"^Away\. Gave up after 10 s \(OUTAGE_SECONDS\)\.$"):
        outage.failed(AWAY)
