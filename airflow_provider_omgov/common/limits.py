"""How much a run may take away before a person must agree."""

MAX_SHARE = 0.3
SHARE_APPLIES_FROM = 10


def is_large_share(lost: int, total: int) -> bool:
    return total >= SHARE_APPLIES_FROM and lost > total * MAX_SHARE
