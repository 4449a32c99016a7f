"""The `sites` command, as a user meets it."""

import json


def test_the_list_is_kept_through_the_commands(cli):
    assert "sites list" in cli.refused("sites", "pause", "a.example")
    assert not (cli.folder / "data").exists()
    (cli.folder / "mine.txt").write_text("b.example\nnot a url\nwww.a.example\n")
    cli.run("sites", "add", "a.example", "--group", "news", "--no-archive", "--name", "甲")
    imported = cli.run("sites", "import", "mine.txt", code=1)
    assert "mine.txt, line 2" in imported.stderr and "Added 1 site, and 1 in" in imported.stdout
    cli.run("sites", "pause", "--group", "news")
    cli.run("reset")
    listed = json.loads(cli.run("sites", "list", "--json").stdout)
    assert [(site["url"], site["name"], site["mode"], site["archive"]) for site in listed] == [
        ("https://a.example/", "甲", "paused", False),
        ("https://b.example/", "", "watched", True),
    ]
    assert "new (paused)" in cli.run("sites", "list").stdout
    assert "No site matches" in cli.run("sites", "list", "c.example").stderr
    assert "not been polled" in cli.run("sites", "show", "http://b.example").stdout
    cli.run("sites", "remove", "b.example")
    cli.run("sites", "export", "-o", "out.txt")
    assert (cli.folder / "out.txt").read_text() == "https://a.example/\n"
    assert "takes no --json" in cli.refused("sites", "remove", "a.example", "--json")
