"""The contract: typed notes."""

from dataclasses import replace

import pytest

from shardcrawl.crawler.frontier import notes
from shardcrawl.crawler.frontier.notes import Flag, PlanId, Robots, StartFailure, StoredPlan
from shardcrawl.crawler.frontier.rules import DAY_MS, GONE_MS
from shardcrawl.crawler.frontier.typed_note import Note
from shardcrawl.pipelines.errors import FormatError


def test_every_note_has_its_own_name_and_a_lifetime():
    listed = [note for note in vars(notes).values() if isinstance(note, Note)]
    assert len({note.name for note in listed}) == len(listed) > 5
    assert all(note.lifetime_ms > 0 for note in listed if note is not notes.REFILL)


def test_values_come_back_until_their_lifetime_ends(node, clock):
    frontier, values = node.frontier, {f"站{n}": Robots(f"\ud800🍵{n}") for n in range(2100)}
    notes.ROBOTS.put_many(frontier, values)
    notes.ROBOTS.delete(frontier, "站0", "unknown")
    assert notes.ROBOTS.claim(frontier, "brief", Robots(), 5)
    assert not notes.ROBOTS.claim(frontier, "brief", Robots("second"))
    assert notes.ROBOTS.get(frontier, "brief") == Robots()
    clock.advance(DAY_MS - 1)
    assert notes.ROBOTS.get_many(frontier, ["brief", *values]) == [None, None, *list(values.values())[1:]]
    clock.advance(1)
    assert notes.ROBOTS.get(frontier, "站1") is None


def test_a_note_in_use_is_renewed_but_not_by_a_reader(backend, node, clock):
    reader = backend.node(read_only=True).frontier
    notes.NAMED.put_many(node.frontier, {"used": Flag(), "looked at": Flag()})
    clock.advance(GONE_MS - 1)
    assert notes.NAMED.get(node.frontier, "used") == notes.NAMED.get(reader, "looked at") == Flag()
    clock.advance(GONE_MS - 1)
    assert notes.NAMED.get_many(reader, ["used", "looked at"]) == [Flag(), None]


def test_an_update_starts_again_if_another_node_wrote_first(backend, node):
    def append(old):
        if old is None:
            notes.SITE_PLAN.put(backend.node().frontier, "s", PlanId("other"))
        return PlanId(f"{old.id if old else ''}+own")

    assert notes.SITE_PLAN.update(node.frontier, "s", append) == PlanId("other+own")
    assert notes.SITE_PLAN.get(node.frontier, "s") == PlanId("other+own")


def test_released_notes_still_read(node):
    plan = '{"version": 1, "rule": "{}", "keep_all": true, "delay_ms": 5}'
    for note, name, text, value in [
        (notes.ROBOTS, "robots:k", "{}", Robots()),
        (notes.ROBOTS, "robots:k", '{"text":""}', Robots("")),
        (notes.ROBOTS, "robots:k", '{"retrying":"1"}', Robots(retrying=True)),
        (notes.ROBOTS, "robots:k", '{"unreachable":"HTTP 500"}', Robots(unreachable="HTTP 500")),
        (notes.ANSWERED, "answered:k", "1", Flag()),
        (notes.NAMED, "named:k", "1", Flag()),
        (notes.START_FAILURE, "failed:k", "HTTP 404", StartFailure("HTTP 404")),
        (notes.START_FAILURE, "failed:k", "moved to http://b/", StartFailure(moved_to="http://b/")),
        (notes.PLAN, "plan:k", plan, StoredPlan("{}", True, 5)),
        (notes.SITE_PLAN, "site:k", "plan:-7", PlanId("-7")),
        (notes.HOST_PLAN, "host:k", "plan:-7", PlanId("-7")),
    ]:
        node.frontier.put_note(name, text)
        assert note.get(node.frontier, "k") == value


def test_a_newer_or_damaged_note_is_refused(node):
    replace(notes.NAMED, version=2).put(node.frontier, "k", Flag())
    with pytest.raises(FormatError, match="newer release"):
        notes.NAMED.get(node.frontier, "k")
    node.frontier.put_note("plan:k", "[1")
    with pytest.raises(FormatError, match=r"`plan` note .* damaged"):
        notes.PLAN.get(node.frontier, "k")
