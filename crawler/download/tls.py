"""The TLS context that Scrapy's settings ask for, and the wording of its failures."""

import ssl

from scrapy.settings import BaseSettings

from shardcrawl.pipelines.errors import ConfigError

_VERSIONS = {
    "TLSv1.0": ssl.TLSVersion.TLSv1,
    "TLSv1.1": ssl.TLSVersion.TLSv1_1,
    "TLSv1.2": ssl.TLSVersion.TLSv1_2,
    "TLSv1.3": ssl.TLSVersion.TLSv1_3,
}
_OP_LEGACY_SERVER_CONNECT = 0x4  # The ssl module names it from Python 3.12.
_TOO_OLD = ("UNSUPPORTED_PROTOCOL", "ALERT_PROTOCOL_VERSION", "KEY_TOO_SMALL", "LEGACY_SIGALG")


def context_from(settings: BaseSettings) -> ssl.SSLContext:
    context = (
        ssl.create_default_context() if settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES") else _trusting()
    )
    if settings["DOWNLOAD_TLS_MIN_VERSION"]:
        context.minimum_version = _version(settings, "DOWNLOAD_TLS_MIN_VERSION")
    if settings["DOWNLOAD_TLS_MAX_VERSION"]:
        context.maximum_version = _version(settings, "DOWNLOAD_TLS_MAX_VERSION")
    if ciphers := settings["DOWNLOADER_CLIENT_TLS_CIPHERS"]:
        context.set_ciphers(ciphers)
    # OpenSSL 3 refuses servers that lack RFC 5746. Browsers and Scrapy's default handler take them.
    context.options |= _OP_LEGACY_SERVER_CONNECT
    return context


def describe_failure(server: str, error: BaseException) -> str:
    if any(reason in str(error) for reason in _TOO_OLD):
        return (
            f"TLS with {server} failed: the server has only old TLS. To allow that, set "
            "DOWNLOAD_TLS_MIN_VERSION=TLSv1.0 and DOWNLOADER_CLIENT_TLS_CIPHERS=DEFAULT:@SECLEVEL=0."
        )
    return f"TLS with {server} failed: {error}"


def _trusting() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def _version(settings: BaseSettings, name: str) -> ssl.TLSVersion:
    if settings[name] not in _VERSIONS:
        raise ConfigError(f"{name} is {settings[name]!r}. Set it to one of {', '.join(_VERSIONS)}.")
    return _VERSIONS[settings[name]]
