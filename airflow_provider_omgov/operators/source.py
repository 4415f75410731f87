from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.hooks.sources import open_reader
from airflow_provider_omgov.model.scope import Scope
from airflow_provider_omgov.model.source import Source
from airflow_provider_omgov.operators import arguments
from airflow_provider_omgov.operators.base import GovernanceOperator

if TYPE_CHECKING:
    from airflow_provider_omgov.readers.base import Reader


class SourceOperator(GovernanceOperator):
    """Works through the tables of a source.

    :param shard: `(index, count)`: take only this share of the tables, split by a stable hash of their names.
    :param force: Redo the work even where nothing seems to have changed.
    """

    template_fields = (*GovernanceOperator.template_fields, "source", "shard", "force")

    def __init__(
        self, *, source: Source, shard: tuple[int, int] | None = None, force: bool | str = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.source = source
        self.shard = shard
        self.force = force

    def reader(self) -> "Reader":
        return open_reader(self.source)

    def scope(self) -> Scope:
        return Scope(only=self.only_globs, shard=arguments.shard(self.shard))
