import json
import re
from urllib.parse import quote, quote_plus


def escaped_forms_pattern(secret: str) -> str:
    """A pattern for it. Each library escapes other characters: in a URL, in JSON, or in a repr."""
    return "".join(map(_forms, secret))


def _forms(character: str) -> str:
    forms = {character, json.dumps(character)[1:-1], "\\'" if character == "'" else repr(character)[1:-1]}
    forms |= {quote(character, safe="", errors="replace"), quote_plus(character, errors="replace")}
    return f"(?:{'|'.join(map(re.escape, sorted(forms, key=len, reverse=True)))})"
