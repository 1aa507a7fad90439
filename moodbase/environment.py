"""Reading the operator's settings. A wrong one ends the program with a sentence, before it can do harm."""

import ipaddress
import os
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def url(name: str, *schemes: str) -> str:
    """The variable's value, or nothing. A refusal does not repeat it, since it may hold a password."""
    value = os.environ.get(name, "").strip()
    if value and value.partition("://")[0] not in schemes:
        raise SystemExit(f"{name} must start with {' or '.join(f'{scheme}://' for scheme in schemes)}.")
    return value


def public_url() -> str:
    value = url("MOODBASE_URL", "https", "http").rstrip("/")
    parts = urlsplit(value)
    if value and (parts.path or not parts.hostname):
        raise SystemExit("MOODBASE_URL must be a host's address with no path, such as https://registry.example.org.")
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise SystemExit("MOODBASE_URL must start with https://, or records would cross the network in clear.")
    return value


def time_zone() -> str:
    name = os.environ.get("MOODBASE_TIME_ZONE") or "UTC"
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise SystemExit(f"MOODBASE_TIME_ZONE must be a zone such as Europe/London, not {name}.") from None


def positive_number(name: str, default: int) -> int:
    value = os.environ.get(name) or str(default)
    if not value.isdecimal() or not int(value):
        raise SystemExit(f"{name} must be a whole number above zero, not {value}.")
    return int(value)
