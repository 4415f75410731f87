"""Finds a secret in text that may have escaped it."""

import json
import re
from urllib.parse import quote, quote_plus


def escaped_forms_pattern(secret: str) -> str:
    """Return a regular expression for the secret, plain or escaped as in a URL, JSON or a repr."""
    return "".join(map(_forms, secret))


def _forms(character: str) -> str:
    forms = {character, json.dumps(character)[1:-1], "\\'" if character == "'" else repr(character)[1:-1]}
    forms |= {quote(character, safe="", errors="replace"), quote_plus(character, errors="replace")}
    return f"(?:{'|'.join(map(re.escape, sorted(forms, key=len, reverse=True)))})"
