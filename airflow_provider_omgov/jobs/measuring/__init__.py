"""What profiles and tests share: a table is read once, into a local copy that DuckDB then queries in bounded memory."""

import time


def now() -> int:
    return time.time_ns() // 1_000_000
