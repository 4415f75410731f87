"""What the search engine refuses, while the write itself is answered with 200."""

from typing import Any

from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord

_MAX_TERM_BYTES = 32_766


def index(entity: EntityRecord, old: Json | None, new: Json) -> None:
    """Each text in a custom property is one term. With a longer one, search keeps what it had, which may be nothing."""
    if _fits(new.get("extension")):
        entity.attached.pop("indexed", None)
    else:
        entity.attached.setdefault("indexed", old)


def _fits(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_fits, value.values() if isinstance(value, dict) else value))
    return len(str(value).encode(errors="replace")) <= _MAX_TERM_BYTES
