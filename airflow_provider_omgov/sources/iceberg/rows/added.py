"""Tells the data files whose live rows an earlier snapshot had too from those that may have others."""

from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable
from airflow_provider_omgov.sources.iceberg.rows.deletes import Deletes
from airflow_provider_omgov.sources.iceberg.rows.manifests import ContentFile, Manifest, live_entries, live_manifests


class EarlierRows:
    """The two snapshots are compared file by file, so it does not matter which commits lead from one to the other."""

    def __init__(self, earlier: IcebergTable, table: IcebergTable) -> None:
        (data, deleting), (data_now, deleting_now) = live_manifests(earlier), live_manifests(table)
        self._manifests = {it.path for it in data}
        self._files = set(map(_identity, _only_in(earlier, data, data_now)))
        kept = set(map(_identity, _only_in(table, deleting_now, deleting)))
        undone = [it for it in _only_in(earlier, deleting, deleting_now) if _identity(it) not in kept]
        self._undone = Deletes(earlier, undone) if undone else None
        """Deletes that apply no longer, as after a rollback. Their rows are back, and the earlier one lacked them."""

    def has_all_of(self, manifest: Manifest) -> bool:
        return manifest.path in self._manifests and not self._undone

    def has(self, file: ContentFile, manifest: Manifest) -> bool:
        was_there = manifest.path in self._manifests or _identity(file) in self._files
        return was_there and not (self._undone and self._undone.may_apply_to(file))


def _only_in(table: IcebergTable, manifests: list[Manifest], others: list[Manifest]) -> list[ContentFile]:
    """The live files of those of the manifests that are not among the others."""
    shared = {it.path for it in others}
    return [entry.file for entry in live_entries(table, (it for it in manifests if it.path not in shared))]


def _identity(file: ContentFile) -> tuple[object, ...]:
    return file.path, file.sequence, file.size, file.vector
