"""Entities that were made of single files of a folder which is one table now. They are never changed or deleted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.jobs.column_paths import with_parents
from airflow_provider_omgov.jobs.ingest.merge import merged_labels
from airflow_provider_omgov.jobs.ingest.source_scan import SourceScan
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import NOT_SENSITIVE, SENSITIVE, Asset, Label
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.sources.files.table_formats import folders_above


class PartTables:
    def __init__(self, server: Server, scan: SourceScan) -> None:
        self._server, self._scope = server, scan.scope
        self._by_table: dict[str, list[StoredAsset]] = defaultdict(list)
        folders = {(names.parent(it.fqn), it.ref.key): it.fqn for it in scan.located}
        taken = set(folders.values())
        for entity in (it for it in scan.stored.values() if not it.deleted and it.fqn not in taken):
            places = ((names.parent(entity.fqn), folder) for folder in folders_above(entity.name))
            if table := next(filter(None, map(folders.get, places)), None):
                self._by_table[table].append(entity)

    def protect(self, table: Asset) -> None:
        """Give a folder's new table the tags that may have masked its parts' values."""
        entities = self._by_table.get(table.fqn, ())
        targets = table.parts() if entities else {}
        for entity in entities:
            for path, part in entity.load().parts().items():
                nearest = [it for it in with_parents(path) if it in targets][-1]  # a list has no fields here
                if (nearest or not path) and (labels := _protective(part.own_labels, is_column=bool(path))):
                    targets[nearest].tags = merged_labels(self._server, [targets[nearest].tags, labels])

    def findings(self) -> Iterator[Change]:
        """A line for each schema in which another tool made some, in one of the shards."""
        by_schema = defaultdict(list)
        for entity in (it for parts in self._by_table.values() for it in parts if not it.source):
            by_schema[names.parent(entity.fqn)].append(entity.name)
        for schema, found in by_schema.items():
            if not self._scope.only and self._scope.in_shard(schema):
                detail = (
                    f"another tool made {len(found):,} table(s) of single files of folders that are one table each, "
                    f"such as {min(found)}; they are left as they are, so delete them when you no longer need them"
                )
                yield Change(schema, "skipped", detail, "databaseSchema")


def _protective(labels: Sequence[Label], *, is_column: bool) -> list[Label]:
    """`PII.Sensitive`, and people's other tags on a column, as a task may name any of those in `sensitive_tags`."""
    return [it for it in labels if it.tag == SENSITIVE or (is_column and it.is_a_persons and it.tag != NOT_SENSITIVE)]
