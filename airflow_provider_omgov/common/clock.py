"""The current time."""

import time


def now() -> int:
    """Milliseconds since 1970, as OpenMetadata counts time."""
    return time.time_ns() // 1_000_000
