"""What the file newly says is applied. What it only repeats does not undo an edit that a person has made since."""

from typing import Any

from airflow_provider_omgov.engine.marks import mark as plain_mark
from airflow_provider_omgov.jobs.govern.glossary.values import Values
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.glossaries import Term

_ADDED = "+"
_MERGED_BY_ITEM = ("synonyms", "relations", "references", "tags")


def merge(term: Term, values: Values, *, claimant: str, force: bool) -> tuple[list[str], list[str]]:
    """Returns the fields that changed, and those in which a person's edit was kept."""
    said = term.state.imported.setdefault(claimant, {})
    changed, kept = [], []

    def settle(name: str, stored: Any, offered: Any) -> Any:
        def mark(value: Any) -> str:
            return plain_mark(gist(value) if name == "description" else value)

        olds, news = (stored, offered) if name in _MERGED_BY_ITEM else ([stored], [offered])
        before, present = set(said.get(name, ())), {mark(it) for it in olds}
        now = {mark(it) for it in news}
        missing = [it for it in news if mark(it) not in present]
        arriving = [it for it in missing if force or mark(it) not in before]
        # Only what the file itself added leaves with it.
        added = {it for it in now if _ADDED + it in before} | {mark(it) for it in arriving}
        staying = [it for it in olds if _ADDED + mark(it) not in before or mark(it) in now]
        said[name] = sorted(now | {_ADDED + it for it in added if name in _MERGED_BY_ITEM})
        if len(arriving) < len(missing):
            kept.append(name.replace("_", " "))
        result = staying + arriving if name in _MERGED_BY_ITEM else (arriving or olds)[0]
        if result != stored:
            changed.append(name.replace("_", " "))
        return result

    for name, offered in values.fields.items():
        setattr(term, name, settle(name, getattr(term, name), offered))
    for name, offered in values.properties.items():
        if (value := settle(f"property {name}", term.extension.get(name), offered)) is not None:
            term.extension[name] = value
    if not said:
        del term.state.imported[claimant]
    return changed, kept
