"""What MySQL's and MariaDB's error numbers mean for the user."""

import re

from shardcrawl.pipelines.errors import ConfigError, FormatError, ShardcrawlError, UnavailableError
from shardcrawl.pipelines.store.database import CrowdedError, DatabaseError, MissingTableError
from shardcrawl.pipelines.store.mysql_url import MysqlUrl

UNKNOWN_DATABASE = 1049
# 0 is PyMySQL's number for a connection that is closed or out of step.
CONNECTION_LOST = frozenset((0, 1053, 1152, 1158, 1159, 1160, 1161, 1184, 1927, 2006, 2013, 2014, 4031))
READ_ONLY = frozenset((1290, 1792, 1836))  # As during a failover.

_UNREACHABLE = CONNECTION_LOST | {1047, 1129, 2002, 2003}
_CROWDED = frozenset((1040, 1203, 1226))
_BUSY = frozenset((1037, 1041, 1205, 1213, 1317, 1412, 1969, 3024, 3058))
_FULL = frozenset((3, 1021, 1114, 1180, 3675))
_NO_SPACE = re.compile(r"(?:errno|errcode|error):? (?:28|122|135|168)\b|no space left", re.IGNORECASE)
_BAD_LOGIN = frozenset((1045, 1130, 1251, 1698, 1820, 1862, 2059, 2061, 3118, 3159, 4151))
_NOT_ALLOWED = frozenset((1044, 1142, 1143, 1227))
_MISSING = frozenset((UNKNOWN_DATABASE, 1146, 1932))
_DAMAGED = frozenset((1034, 1194, 1195, 1712, 1877))
_TOO_LARGE = 1153


def error_number(error: Exception) -> int:
    return error.args[0] if error.args and isinstance(error.args[0], int) else 0


def explain(error: Exception, url: MysqlUrl, setting: str) -> ShardcrawlError:
    """The one-line error for a failure of the driver. `setting` is what the user would change."""
    number = error_number(error)
    said = " ".join(str(error.args[-1] if error.args else "").split())[:200] or "connection closed"
    said = "".join(filter(str.isprintable, said))  # A server may quote crawled text.
    where = f"MySQL at {url.address}"
    if "CERTIFICATE_VERIFY_FAILED" in said or number == 2026:
        return ConfigError(f"No trusted TLS connection to {where} ({said}). Check the options of {setting}.")
    if number in _UNREACHABLE:
        cause = getattr(getattr(error, "original_exception", None), "strerror", None) or said
        return UnavailableError(f"Cannot reach {where} ({cause}). Start it, or check {setting}.")
    if number in _CROWDED:
        return CrowdedError(f"{where} is at a limit ({said}). Raise it, or run fewer processes.")
    if number in _BUSY:
        return UnavailableError(f"{where} is busy ({said}). Look for a long transaction or a backup.")
    if number in READ_ONLY:
        return UnavailableError(f"{where} is read-only. Give the primary's address in {setting}.")
    if number in _BAD_LOGIN:
        return ConfigError(
            f"{where} refused the user {url.user!r}. Check the user and password in {setting}."
        )
    if number in _NOT_ALLOWED:
        return ConfigError(
            f"{where} does not allow this ({said}). Check the database's name in {setting}, "
            f"or create it and grant {url.user!r} all rights on it."
        )
    if number in _MISSING:
        return MissingTableError(f"{where}: {said}. Check {setting}, or restore it from a backup.")
    if number in _DAMAGED:
        return FormatError(f"A table of {where} is damaged ({said}). Restore it from a backup.")
    if number == _TOO_LARGE:
        return ConfigError(f"A row is too large for {where}. Raise the server's max_allowed_packet.")
    if number in _FULL or (number in (1004, 1005, 1006, 1026, 1030) and _NO_SPACE.search(said)):
        return UnavailableError(f"{where} is out of room ({said}). Make room on its disk.")
    return DatabaseError(f"{where} refused a statement: {said} (error {number}).")
