from collections.abc import Iterable
from difflib import get_close_matches

A_SLIP = 0.8
"""The likeness of a misspelt name: `emial` is that much like `email`, and `phone` less like `zone`."""


def did_you_mean(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """` (did you mean "x"?)` for the nearest known name, or nothing if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=likeness)
    return f' (did you mean "{by_folded[nearest[0]]}"?)' if nearest else ""
