"""Several processes of one server, which share a database but not their knowledge of custom properties."""

from collections.abc import Iterable, Sequence
from itertools import cycle

from airflow_provider_omgov.sandbox.errors import BadRequest, NotFound


class Replicas:
    """Each reads the definitions of custom properties as it starts, and later learns only those that it is sent."""

    def __init__(self, count: int = 1) -> None:
        self._missed: list[set[tuple[str, str]]] = [set() for _ in range(count)]
        self._answering = self._missed[0]
        self.balance(range(count))

    def balance(self, turns: Sequence[int]) -> None:
        """Send the next requests to the replicas with these numbers, in turn."""
        self._turns = cycle(turns)

    def restart(self) -> None:
        for missed in self._missed:
            missed.clear()

    def take_request(self) -> None:
        self._answering = self._missed[next(self._turns)]

    def define(self, kind: str, name: str) -> None:
        for missed in self._missed:
            if missed is not self._answering:
                missed.add((kind, name))

    def check_stored(self, kind: str, names: Iterable[str]) -> None:
        """Loading one entity's values looks up each one's type. Loading a list's does not."""
        for name in names:
            if (kind, name) in self._answering:
                raise NotFound(f"{name} instance for {kind} not found")

    def check_sent(self, kind: str, name: str) -> None:
        if (kind, name) in self._answering:
            raise BadRequest(f"Unknown custom field {name}")
