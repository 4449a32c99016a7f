import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from shardcrawl.pipelines import alerts
from shardcrawl.pipelines.alerts.delivery import Courier
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.store import Record, open_store
from tests.support.servers import free_port, wait_until
from tests.support.site import Reply, Site
from tests.support.trends import page


class Hook(Site):
    """A webhook. `pages` may give a path another answer than 200."""

    def __init__(self):
        self.answers = {}
        super().__init__(lambda hit: self.answers.get(hit.path, lambda: "ok")())

    def events(self, path):
        return [json.loads(hit.body) for hit in list(self.hits) if hit.path == path]

    def titles(self, path):
        return [event["post"]["title"] for event in self.events(path)]


@pytest.fixture
def hook():
    with Hook() as server:
        yield server


@pytest.fixture
def config(tmp_path, request):
    url = request.getfixturevalue("store_url") if "store_url" in request.fixturenames else ""
    return Config({"DATA_DIR": tmp_path / "data", "STORE_URL": url})


@pytest.fixture
def store(config):
    with open_store(config) as opened:
        yield opened


@pytest.fixture
def add(store, config, hook):
    return lambda name, search: alerts.add(store, config, name, hook.url(f"/{name}"), search, trusted=True)


def deliver(store, config, seconds_later=0):
    courier = Courier(store, config, lambda: time.time() + seconds_later)
    while courier.step():
        pass


def test_only_a_new_match_is_sent_once_as_it_stands(store_url, store, config, hook, add):
    now = datetime.now(UTC)
    store.add([Record.create("Tea from before")])
    add("tea", {"q": "tea"})
    add("ann", {"author": "ANN", "host": "*.example"})
    store.save([page("Tea with a tpyo", "https://a.example/1", published_at=now)])
    store.save([page("Tea with a typo", "https://a.example/1", published_at=now)])
    store.add(
        [
            Record.create("Tea to hide"),
            Record.create("Coffee", "Ann; Bo", "https://www.b.example/2"),
            Record.create("Tea from the archive", is_archive=True, published_at=now),
            Record.create("Tea of last week", published_at=now - timedelta(days=7)),
            Record.create("Tea from a file", source="file"),
            Record.create("Tea from an old export", crawled_at=now - timedelta(days=7)),
            Record.create("Tea of today", published_at=now.date()),
        ]
    )
    store.hide([4])
    deliver(store, config)
    store.save([page("Tea with no typo", "https://a.example/1", published_at=now)])
    deliver(store, config)
    assert hook.titles("/tea") == ["Tea with a typo", "Tea of today"]
    assert hook.titles("/ann") == ["Tea with a typo", "Coffee"]
    event = hook.events("/ann")[1]
    assert (event["type"], event["alert"], event["post"]["authors"]) == ("match", "ann", ["Ann", "Bo"])
    assert len({hit.headers["idempotency-key"] for hit in hook.hits}) == 4


def test_a_change_of_health_commits_with_its_transaction(store_url, store, config, hook, add):
    def change(broken):
        alerts.site_changed(
            store.database, site="例子.example", broken=broken, state="down", cause="HTTP 503"
        )

    change(True)  # There is no alert yet.
    add("sites", None)
    add("posts", {})
    with pytest.raises(KeyError), store.database.transaction():
        change(False)
        raise KeyError
    change(True)
    change(False)
    hook.answers["/sites"] = lambda: Reply(status=500 if len(hook.hits) == 2 else 204)
    deliver(store, config)
    deliver(store, config, seconds_later=6)
    broke, failed, recovered = hook.events("/sites")
    assert (broke["type"], broke["message"]) == ("site_broke", "例子.example: down\nHTTP 503")
    assert recovered == failed and recovered["type"] == "site_recovered"
    assert len(hook.hits) == 3 and not store.database.query("SELECT 1 FROM alert_outbox")


def test_a_failing_webhook_backs_off_and_then_goes_on_in_order(store, config, hook, add, caplog):
    add("tea", {"q": "tea"})
    store.add([Record.create(f"Tea {number}") for number in range(3)])
    hook.answers["/tea"] = lambda: Reply(status=503 if len(hook.hits) in (2, 3) else 200)
    sent = []
    for seconds in (0, 1, 6, 12, 17):
        deliver(store, config, seconds)
        sent.append((len(hook.hits), alerts.saved(store)[0].failures))
    assert sent == [(2, 1), (2, 1), (3, 2), (3, 2), (5, 0)]
    assert hook.titles("/tea") == ["Tea 0", "Tea 1", "Tea 1", "Tea 1", "Tea 2"]
    assert len({event["id"] for event in hook.events("/tea")}) == 3
    assert caplog.text.count("HTTP 503") == 1 and hook.url("/tea") not in caplog.text


def test_a_hanging_webhook_holds_up_no_other_and_a_dead_nodes_events_go_again(
    store_url, store, config, hook, add
):
    hook.answers["/slow"] = lambda: Reply(wait_s=60 if len(hook.events("/slow")) == 1 else 0)
    add("slow", {})
    add("quick", {})
    first = Courier(store, config)
    for count in (1, 2):
        store.add([Record.create(f"Tea {count}")])
        wait_until(lambda count=count: first.step() and alerts.saved(store)[0].last_id == count, step=0)
    wait_until(lambda: hook.titles("/slow"))
    deliver(store, config)  # Another node leaves a leased alert alone.
    assert (hook.titles("/quick"), hook.titles("/slow")) == (["Tea 1", "Tea 2"], ["Tea 1"])
    deliver(store, config, seconds_later=31)  # The first node never records its send, as after a kill.
    assert hook.titles("/slow") == ["Tea 1", "Tea 1", "Tea 2"]
    assert hook.events("/slow")[0] == hook.events("/slow")[1]


def test_nodes_share_the_work_and_deliver_before_they_end(store_url, store, config, hook, add):
    add("all", {})
    with alerts.delivering(config), alerts.delivering(config), alerts.delivering(config):
        store.add([Record.create(f"Old {number}", is_archive=True) for number in range(2100)])
        store.add([Record.create(f"Tea {number}") for number in range(20)])
    assert hook.titles("/all") == [f"Tea {number}" for number in range(20)]


def test_delivering_makes_no_store(config):
    with alerts.delivering(config):
        pass
    assert not config.path("DATA_DIR").exists()


def test_a_target_from_the_web_app_may_not_be_private(store, config, hook):
    by_name = hook.url("/").replace("127.0.0.1", "localhost")
    for target in (hook.url("/"), by_name):
        with pytest.raises(alerts.AlertError, match="private address"):
            alerts.add(store, config, "a", target, {})
    for target in (f"json://127.0.0.1:{hook.port}/", "slack://a/b/c?template=mine.json"):
        with pytest.raises(alerts.AlertError, match="no options"):
            alerts.add(store, config, "a", target, {})

    # The rule holds again on each send. Only the resolver can tell that the last of these is loopback.
    allowing = Config({"ALLOW_PRIVATE_HOSTS": 1})
    for name, target in enumerate([hook.url("/"), by_name, hook.url("/").replace("127.0.0.1", "0x7f.1")]):
        alerts.add(store, allowing, str(name), target, {})
        with pytest.raises(ShardcrawlError, match="private address"):
            alerts.send_test(store, config, str(name))
    assert not hook.hits
    alerts.send_test(store, allowing, "0")
    assert [event["type"] for event in hook.events("/")] == ["test"]


@pytest.mark.parametrize(
    ("name", "target", "search", "message"),
    [
        (" ", "http://127.0.0.1/", {}, "needs a name"),
        ("taken", "http://127.0.0.1/", {}, "Remove it first"),
        ("a", "http://127.0.0.1/", {"q": "???"}, "holds no word"),
        ("a", "http://127.0.0.1/", {"q": "a" * 2000}, "limit is 1024"),
        ("a", "127.0.0.1/SECRET", {}, "must be one URL"),
        ("a", "https:///SECRET", {}, "no host"),
        ("a", "http://127.0.0.1:SECRET/", {}, "bad port"),
        ("a", "nosuch://SECRET", {}, "apprise cannot use"),
    ],
)
def test_a_bad_alert_is_refused_with_no_secret_shown(store, config, add, name, target, search, message):
    add("taken", {})
    with pytest.raises(ConfigError, match=message) as refusal:
        alerts.add(store, config, name, target, search, trusted=True)
    assert "SECRET" not in str(refusal.value) and len(alerts.saved(store)) == 1


def test_the_commands(cli, hook):
    assert cli.run("alerts", "list", "--json").stdout == "[]\n"
    hook.answers["/moved"] = lambda: Reply(status=307, headers={"Location": "/SECRET"})
    cli.run("alerts", "add", "茶", "green", "tea", "--to", f"json://127.0.0.1:{hook.port}/SECRET")
    cli.run("alerts", "add", "moved", "--sites", "--to", hook.url("/moved"))
    cli.run("alerts", "add", "dead", "--all", "--to", f"http://me:SECRET@127.0.0.1:{free_port()}/SECRET")
    assert "SECRET" not in cli.run("alerts", "test", "茶", "-L", "DEBUG").stderr
    assert "a redirect" in cli.refused("alerts", "test", "moved")
    assert "(Connection refused)" in cli.refused("alerts", "test", "dead")
    [event] = hook.events("/SECRET")
    assert event["title"] == "shardcrawl: 茶" and "\nid: " in event["message"]

    cli.run("alerts", "remove", "moved")
    listed = cli.run("alerts", "list").stdout
    assert "q: green tea" in listed and "moved" not in listed and "SECRET" not in listed
    assert "no alert named 'moved'" in cli.refused("alerts", "remove", "moved")
    assert "either a search" in cli.refused("alerts", "add", "empty", "--to", hook.url("/"))
