"""Numbers and times as the venue spells them."""

from datetime import UTC, datetime, timedelta
from hashlib import sha256
from uuid import UUID

import msgspec

encode = msgspec.json.encode


def decimal(amount: int, scale: int) -> str:
    """`amount / scale` with no exponent and no trailing zeros, for a scale that is a power of ten."""
    whole, part = divmod(amount, scale)
    return f"{whole}.{str(scale + part)[1:].rstrip('0')}" if part else str(whole)


def iso(time_ms: int) -> str:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=time_ms)
    return moment.isoformat().replace("+00:00", "Z")


def hash_of(*parts: object) -> str:
    return "0x" + sha256(repr(parts).encode()).hexdigest()


def uuid_of(*parts: object) -> str:
    return str(UUID(hash_of(*parts)[2:34], version=4))
