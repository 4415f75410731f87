"""Makes the SDK's patches conditional. They go by position, so one that is sent twice drops a second column."""

import re
from typing import Any

from airflow_provider_omgov.openmetadata.patch import Operation, expect

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
NAME = re.compile(r"/name/(.+?)(?=/\w+/name/|$)")


class Conditions:
    """Ties a patch to the entity or edge as the SDK last read it."""

    def __init__(self) -> None:
        self._read_at: dict[tuple[str, ...], int] = {}

    def of(self, path: str) -> list[Operation]:
        at = self._read_at.get(_key(path))
        return [expect("/updatedAt", at)] if at else []

    def note(self, method: str, path: str, reply: Any) -> None:
        """Remember `updatedAt` from an accepted request. A write forgets it, so as not to pass for somebody else's."""
        if method == "PATCH":
            self._read_at.pop(_key(path), None)
        elif method != "GET":
            self._read_at.clear()
        if method == "GET" or path.endswith("/restore"):
            match reply:
                case {"id": str(entity), "updatedAt": int(at)}:
                    self._read_at[entity,] = at
                case {"edge": {"updatedAt": int(at)}}:
                    self._read_at[_key(path)] = at


def _key(path: str) -> tuple[str, ...]:
    return tuple(ID.findall(path) or NAME.findall(path))
