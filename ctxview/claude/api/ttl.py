"""The TTLs of a cache entry, and how `cache_control` sets them."""

from ctxview.util.json import Json, compact

DEFAULT_TTL = "5m"
LIFETIMES = {"5m": 300, "1h": 3600}  # Seconds from the start of the last request that used the entry.
PING_EVERY = {"5m": 240, "1h": 3300}  # The seconds between warm-up requests during a pause.
MAX_PINGS = 60  # The limit for one pause. This many warm-up requests cost more than a write on any model.


def ttl_of(marker: object) -> str | None:
    """Returns the TTL of a marker. For a marker of the wrong type, it returns that type instead."""
    if not isinstance(marker, dict):
        return None
    kind = marker.get("type")
    return str(marker.get("ttl") or DEFAULT_TTL) if kind == "ephemeral" else f"type {compact(kind)}"


def marker_for(ttl: str) -> Json:
    """Returns the `cache_control` field to add to a block or to a whole request."""
    return {"cache_control": {"type": "ephemeral"} | ({} if ttl == DEFAULT_TTL else {"ttl": ttl})}


def lifetime(ttl: str) -> int:
    """Returns the seconds that an entry lives after each use. An unknown TTL counts as the default."""
    return LIFETIMES.get(ttl, LIFETIMES[DEFAULT_TTL])


def outlasts(idle: float, ttl: str) -> bool:
    return idle > lifetime(ttl)
