"""Making the schema, and refusing what is wrong with one line."""

import shutil
import socket

import pytest

from shardcrawl.pipelines.errors import ConfigError, FormatError, UnavailableError
from shardcrawl.pipelines.store import mysql_connection, schema, upgrade
from shardcrawl.pipelines.store.mysql_url import MysqlUrl
from tests.support.servers import MysqlServer, free_port, make_certificate
from tests.support.store import in_threads, post, posts


def test_many_open_a_new_store_at_once(open_at, store_url):
    stores = in_threads(lambda _: open_at(store_url and store_url + "_new"), 6)
    assert len({store.identity for store in stores}) == 1
    assert stores[0].database.query("SELECT COUNT(*) FROM items") == [(0,)]


def test_a_half_made_schema_is_finished(store, connect):
    identity = store.identity
    for statement in ("DROP VIEW items", "DROP TABLE store_activity", "DELETE FROM store_formats"):
        store.database.execute(statement)
    again = connect()
    assert again.add([post(1)]) == [1] and again.identity == identity
    assert again.database.query("SELECT id FROM items") == [(1,)]


def test_an_upgrade_runs_once_keeps_rows_and_stops_older_writers(store, connect, monkeypatch):
    store.add(posts(1, 15))

    def step(database):
        database.execute("ALTER TABLE store_shards ADD COLUMN note TEXT")
        database.execute("UPDATE store_head SET token = ?", [schema.new_token()])

    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, step])
        patch.setattr(schema, "VERSION", 3)
        patch.setattr(upgrade, "VERSION", 3)
        patch.setattr(upgrade, "STEPS", [*upgrade.STEPS, lambda catalog, number: iter([])])
        assert [shard.version for shard in connect().shards()] == [3, 3]
        assert connect().add(posts(1, 16)) == [None] * 15 + [16]
    for older in (connect, lambda: connect(read_only=True), lambda: store.add([post(17)])):
        with pytest.raises(FormatError, match=r"format 3, from a newer release.*Upgrade shardcrawl"):
            older()


def test_a_shard_from_a_newer_release_is_refused(store, connect):
    store.add([post(1)])
    store.database.execute("UPDATE store_shards SET version = 3")
    with pytest.raises(FormatError, match="items_0001 has format 3"):
        connect()


@pytest.mark.parametrize("table", ["items", "items_0001"])
def test_a_users_own_table_is_left_alone(open_at, mysql_url, mysql_server, table):
    name = mysql_url.rpartition("/")[2]
    mysql_server.query(f"CREATE TABLE {table} AS SELECT 'mine' AS title", database=name)
    with pytest.raises(ConfigError, match=f"already has a table named {table}, .* `shardcrawl load`"):
        open_at(mysql_url)
    assert mysql_server.query("SHOW TABLES", database=name) == [(table,)]


def test_a_wrong_password_is_named_but_not_shown(open_at, mysql_url, mysql_server):
    with pytest.raises(ConfigError, match="Check the user and password in STORE_URL") as caught:
        open_at(mysql_url.replace(mysql_server.PASSWORD, "wr0ng"))
    assert "wr0ng" not in str(caught.value)


def test_a_database_that_the_user_may_not_create(open_at, mysql_server):
    mysql_server.query("CREATE USER IF NOT EXISTS nobody IDENTIFIED BY 'pw'")
    with pytest.raises(ConfigError, match="create it and grant 'nobody'"):
        open_at(f"mysql://nobody:pw@127.0.0.1:{mysql_server.port}/absent")


def test_a_server_that_is_not_there(open_at):
    with pytest.raises(UnavailableError, match=r"Connection refused.*check STORE_URL"):
        open_at(f"mysql://user:pw@127.0.0.1:{free_port()}/db")


@pytest.mark.parametrize(
    "url",
    [
        "user:hunter2@host/db",
        "postgres://user:hunter2@host/db",
        "mysql://user:hunter2@host",
        "mysql://user:hunter2@/db",
        "mysql://user:hunter2@host:port/db",
        "mysql://user:hunter2@host:70000/db",
        "mysql://user:hunter2@a..b/db",
        "mysql://user:hunter2@one,/db",
        "mysql://user:hunter2@one,two:0/db",
        "mysql://user:hunter2@one,two/db?unix_socket=/run/mysqld.sock",
        "mysql://user:hunter2/db",
        "mysql://user@host/db?password=hunter2",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(url):
    with pytest.raises(ConfigError, match=r"^STORE_URL") as caught:
        MysqlUrl.parse(url)
    assert "hunter2" not in str(caught.value)


def test_urls_as_other_tools_write_them():
    url = MysqlUrl.parse(" mysql+pymysql://me:p%40ss%25@[::1]/my-db?charset=utf8&ssl_ca=/ca.pem ")
    assert url == MysqlUrl("me", "p@ss%", "::1", 3306, "my-db", (("ssl_ca", "/ca.pem"),))
    assert url.server == "[::1]:3306/my-db" and "p@ss" not in repr(url)
    several = MysqlUrl.parse("mysql://me:a,b@Db1,[::1]:3307, db3:1/posts")
    assert several.server == "db1:3306,[::1]:3307,db3:1/posts" and several.each()[2].password == "a,b"


def test_a_unix_socket(open_at, mysql_url, mysql_server):
    name = mysql_url.rpartition("/")[2]
    mysql_server.query(f"CREATE USER {name}@localhost IDENTIFIED BY 'pw'")
    mysql_server.query(f"GRANT ALL ON {name}.* TO {name}@localhost")
    url = f"mysql://{name}:pw@localhost:{free_port()}/{name}?unix_socket={mysql_server.folder}/socket"
    assert open_at(url).add([post(1)]) == [1]


def test_tls_is_used_if_offered_and_checked_if_asked(open_at, tmp_path):
    own, other = (make_certificate(tmp_path / name) for name in ("own.pem", "other.pem"))
    with MysqlServer(f"--ssl-cert={own}", f"--ssl-key={own}") as server:
        url = server.new_database()

        def cipher(options):
            return open_at(url + options).database.query("SHOW SESSION STATUS LIKE 'Ssl_cipher'")[0][1]

        assert cipher("") and cipher(f"?ssl_ca={own}&ssl_verify_identity=1")
        assert not cipher("?ssl_disabled=1")
        with pytest.raises(ConfigError, match="No trusted TLS connection"):
            cipher(f"?ssl_ca={other}")


def test_a_missing_tls_file(open_at, mysql_url, tmp_path):
    with pytest.raises(ConfigError, match="Cannot read a TLS file"):
        open_at(f"{mysql_url}?ssl_ca={tmp_path}/absent.pem")


@pytest.mark.parametrize("read_only", [False, True])
def test_a_data_dir_that_is_no_folder(open_at, tmp_path, read_only):
    (tmp_path / "file").touch()
    with pytest.raises(ConfigError, match="Set DATA_DIR"):
        open_at("", read_only, DATA_DIR=tmp_path / "file" / "data")


def test_a_data_dir_with_odd_characters(open_at, tmp_path):
    open_at("", DATA_DIR=tmp_path / "数据 50%?#").add([post(1)])
    assert (tmp_path / "数据 50%?#" / "store.sqlite").exists()


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("kept", [0, 6000])
def test_a_damaged_sqlite_file_is_named_and_left_as_it_is(open_at, tmp_path, read_only, kept):
    open_at("").close()
    path = tmp_path / "data" / "store.sqlite"
    damaged = path.read_bytes()[:kept] + b"junk" * 500
    path.write_bytes(damaged)
    with pytest.raises(FormatError, match=r"store\.sqlite is damaged"):
        open_at("", read_only)
    assert path.read_bytes() == damaged


def test_a_deleted_sqlite_file_is_not_written_on(open_at, tmp_path):
    store = open_at("")
    store.add([post(1)])
    shutil.rmtree(tmp_path / "data")
    with pytest.raises(FormatError, match="is gone"):
        store.add([post(2)])


def test_a_port_that_never_greets_fails_soon(open_at, monkeypatch):
    monkeypatch.setattr(mysql_connection, "_CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"mysql://me@127.0.0.1:{silent.getsockname()[1]}/posts"
        with pytest.raises(UnavailableError, match=r"timed out.*STORE_URL"):
            open_at(url)


def test_a_name_check_with_no_authority_is_refused(open_at):
    with pytest.raises(ConfigError, match="needs ssl_ca"):
        open_at(f"mysql://me@127.0.0.1:{free_port()}/posts?ssl_verify_identity=1")
