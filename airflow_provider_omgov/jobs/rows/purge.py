"""Removes what is stored of values that have become sensitive. Samples, profiles and tests all follow this rule.

A table's state holds, for each job, a digest of what was sensitive when that job stored values.

- A purge is due when that digest is not today's: a tag, an edge, an option or the masking rules have changed. With no
  digest, it is due if anything is sensitive, since another tool may have stored values.
- Purges are the first stage of a plan, and need nothing from the source. Each write checks again just before it stores.
- A task goes on purging what it stored on a table that its source no longer selects.
- Results by dimension also go when their dimension or their tested column leaves its name, and before their test or
  table is deleted: no later tag could reach them. `Server.delete_rows` does that for an ingestion.
- The values go first and the digest is noted after, so a run that is killed in between purges again.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.quality import Case
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import State


@dataclass
class StoredValues(ABC):
    """What one job stores of a table's values, with what is sensitive in the table now."""

    server: Server
    table: Asset
    sensitivity: Sensitivity
    kind: ClassVar[str]
    """How a plan names them, before the table's name."""
    section: ClassVar[Literal["sample", "profile", "quality"]]
    """The job's part of the table's state."""

    @property
    def stored_under(self) -> str | None:
        """The digest that the table's state holds for this job."""
        return getattr(getattr(self.table.state, self.section), "sensitivity", None)

    @abstractmethod
    def set_digest(self, state: State) -> None:
        """Put today's digest in the state, and forget which data was read, so that the job reads it again."""

    @abstractmethod
    def delete(self, sensitivity: Sensitivity) -> None:
        """Delete all that may show what this sensitivity masks."""

    def belong_to(self, claimant: str) -> bool:
        """Whether this task stored them, and no other task looks after them."""
        return getattr(getattr(self.table.state, self.section), "mark", None) == claimant

    @property
    def may_exist(self) -> bool:
        """False if the table has no place for such values, so that nothing needs a purge."""
        return True

    @property
    def needs_purge(self) -> bool:
        is_changed = self.stored_under != self.sensitivity.digest
        return self.may_exist and (bool(self.sensitivity.masked) if self.stored_under is None else is_changed)

    def purge(self, detected: Collection[str] = ()) -> None:
        """Purge if that is due, or if the values just read show these further columns to be sensitive."""
        if self.needs_purge or detected:
            self.delete(self.sensitivity.also_masking(detected))
        if self.needs_purge:
            self.note_digest()

    def note_digest(self) -> None:
        """Record that nothing stored shows what is sensitive now. A state that cannot be read is left alone."""
        if not self.table.state_error:
            self.server.assets.update(self.table, lambda draft: self.set_digest(draft.state))


def purge_dimensions(values: StoredValues, cases: Sequence[Case], found: Sensitivity) -> None:
    """Purge these tests' results by what no digest shows: a column that is gone, or sensitive only by its values.

    `found` masks the whole table while its columns differ from the stored ones, which is no cause for a purge.
    """
    hidden = values.sensitivity.also_masking(found.masked - {""})
    values.server.purge.dimensions(values.table, cases, hidden.touches)
