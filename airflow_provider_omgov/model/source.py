from dataclasses import dataclass

from airflow_provider_omgov.model.globs import Globs, matches


@dataclass(frozen=True, kw_only=True)
class Source:
    """Some tables, and the database of OpenMetadata that catalogues them."""

    service: str
    database: str = "default"
    include: Globs = ()
    exclude: Globs = ()

    def selects(self, key: str) -> bool:
        return (not self.include or matches(key, self.include)) and not matches(key, self.exclude)
