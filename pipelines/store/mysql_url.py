"""Reading `mysql://user:password@host:port/database?options`."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote

from shardcrawl.pipelines.errors import ConfigError

# The login runs to the last `@`, so a password may hold `@`, `/`, `#` and `?` unescaped.
_URL = re.compile(
    r"(?:mysql|mariadb)(?:\+\w+)?://(?:(?P<user>[^:/]*)(?::(?P<password>.*))?@)?"
    r"(?P<host>\[[0-9a-f:.]+\]|[\w-]{1,63}(?:\.[\w-]{1,63})*\.?)(?::(?P<port>[0-9]{1,5}))?"
    r"/(?P<database>[^/?#@\s]+)/?(?:\?(?P<query>[^@]*))?",
    re.IGNORECASE,
)
_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "ssl_verify_identity", "ssl_disabled")


@dataclass(frozen=True)
class MysqlUrl:
    user: str
    password: str = field(repr=False)
    host: str
    port: int
    database: str
    options: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, text: str, setting: str = "STORE_URL") -> "MysqlUrl":
        """`setting` says where `text` came from. An error never repeats `text`: it may hold a password."""
        match = _URL.fullmatch(text.strip())
        if not match or not 0 < int(match["port"] or 3306) < 65536:
            raise ConfigError(
                f"{setting} is not a MySQL URL. Write mysql:// and then user:password@host:port/database."
            )
        # Other tools' URLs often name a charset. Ours is always utf8mb4.
        options = tuple(pair for pair in parse_qsl(match["query"] or "", True) if pair[0] != "charset")
        if any(name not in _OPTIONS for name, _ in options):
            raise ConfigError(f"{setting} has an unknown option after '?'. Use {', '.join(_OPTIONS)}.")
        return cls(
            unquote(match["user"] or ""),
            unquote(match["password"] or ""),
            match["host"].strip("[]").lower(),
            int(match["port"] or 3306),
            unquote(match["database"]),
            options,
        )

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def server(self) -> str:
        """`host:port/database`: how the catalog names a place. It holds no login."""
        return f"{self.address}/{quote(self.database, safe='$')}"
