from dataclasses import dataclass

from airflow_provider_omgov.spec.globs import Globs, matches, trimmed


@dataclass(frozen=True, kw_only=True)
class Source:
    """Some tables, and the database of OpenMetadata that catalogues them."""

    service: str
    database: str = "default"
    include: Globs = ()
    exclude: Globs = ()

    def __post_init__(self) -> None:
        for name in vars(self).keys() & {"service", "database", "conn_id", "uri"}:
            object.__setattr__(self, name, trimmed(getattr(self, name)))

    def selects(self, key: str) -> bool:
        return (not self.include or matches(key, self.include)) and not matches(key, self.exclude)
