"""Keeps a source's comment up to date while a claimed description stands in its place."""

from airflow_provider_omgov.engine.provenance.marks import is_source
from airflow_provider_omgov.engine.provenance.values import value_digest
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import description_field


def text_key(text: str | None) -> str:
    """The digest by which a description is claimed."""
    return value_digest(gist(text).strip())


def note_comment(asset: Asset, path: str, comment: str | None, *, is_new: bool) -> None:
    """Note the comment as what comes back on withdrawal. A person's text or clearing comes back before it."""
    state, name = asset.state, description_field(path)
    keys = {fields[name] for claimant, fields in state.values.items() if name in fields and not is_source(claimant)}
    if not keys or not (part := asset.part(path)) or text_key(part.description) not in keys:
        return
    replaced = state.replaced.get(name, {})
    if "comment" in replaced or (is_new and not replaced):
        state.replaced.pop(name, None)
        state.replaced |= {name: {"comment": comment}} if comment else {}
