from shardcrawl.pipelines.config import unknown_variables


def test_a_misspelt_variable_is_named_with_the_nearest_setting(monkeypatch):
    for name in ("WEB_TOKEM", "store_url", "STORE_URL", "LOG_LEVEL", "REDIS_HOST"):
        monkeypatch.setenv(f"SHARDCRAWL_{name}", "secret")
    assert unknown_variables() == [
        "SHARDCRAWL_WEB_TOKEM is not a setting. The nearest is SHARDCRAWL_WEB_TOKEN.",
        "SHARDCRAWL_store_url is not a setting. The nearest is SHARDCRAWL_STORE_URL.",
    ]
