"""Reading `mysql://user:password@host:port[,host:port…]/database?options`."""

import re
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, quote, unquote

from shardcrawl.pipelines.errors import ConfigError

_ADDRESS = r"(\[[0-9a-fA-F:.]+\]|[\w-]{1,63}(?:\.[\w-]{1,63})*\.?)(?::([0-9]{1,5}))?"
# The login runs to the last `@`, so a password may hold `@`, `/`, `#` and `?` unescaped.
_URL = re.compile(
    r"(?:mysql|mariadb)(?:\+\w+)?://(?:(?P<user>[^:/]*)(?::(?P<password>.*))?@)?"
    rf"(?P<addresses>{_ADDRESS}(?:, *{_ADDRESS})*)"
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
    others: tuple[tuple[str, int], ...] = ()  # The further hosts and ports at which the primary may be.

    @classmethod
    def parse(cls, text: str, setting: str = "STORE_URL") -> "MysqlUrl":
        """`setting` says where `text` came from. An error never repeats `text`: it may hold a password."""
        match = _URL.fullmatch(text.strip())
        written = re.findall(_ADDRESS, match["addresses"]) if match else []
        addresses = [(host.strip("[]").lower(), int(port or 3306)) for host, port in written]
        if not match or not all(0 < port < 65536 for _, port in addresses):
            raise ConfigError(
                f"{setting} is not a MySQL URL. Write mysql:// and then user:password@host:port/database."
            )
        # Other tools' URLs often name a charset. Ours is always utf8mb4.
        options = tuple(pair for pair in parse_qsl(match["query"] or "", True) if pair[0] != "charset")
        if any(name not in _OPTIONS for name, _ in options):
            raise ConfigError(f"{setting} has an unknown option after '?'. Use {', '.join(_OPTIONS)}.")
        if len(addresses) > 1 and "unix_socket" in dict(options):
            raise ConfigError(f"{setting} has several addresses and a unix_socket. Leave one of them out.")
        return cls(
            unquote(match["user"] or ""),
            unquote(match["password"] or ""),
            *addresses[0],
            unquote(match["database"]),
            options,
            tuple(addresses[1:]),
        )

    def each(self) -> list["MysqlUrl"]:
        """A URL for each of the addresses."""
        addresses = ((self.host, self.port), *self.others)
        return [replace(self, host=host, port=port, others=()) for host, port in addresses]

    @property
    def address(self) -> str:
        addresses = ((self.host, self.port), *self.others)
        return ",".join(f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in addresses)

    @property
    def server(self) -> str:
        """`host:port/database`: how the catalog names a place. It holds no login."""
        return f"{self.address}/{quote(self.database, safe='$')}"
