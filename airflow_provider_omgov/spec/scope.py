from dataclasses import dataclass

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.spec.globs import matches


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The part of a source that one task works on."""

    only: tuple[str, ...] = ()
    shard: tuple[int, int] = (0, 1)

    def holds(self, key: str, fqn: str) -> bool:
        return self.in_shard(key) and self.asks_for(key, fqn)

    def asks_for(self, key: str, fqn: str) -> bool:
        return not self.only or matches(key, self.only) or matches(fqn, self.only)

    def in_shard(self, key: str) -> bool:
        index, count = self.shard
        return int(digest(key), 16) % count == index
