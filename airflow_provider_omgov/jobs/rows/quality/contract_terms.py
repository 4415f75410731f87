"""Keeps a contract's terms in OpenMetadata, without going over what people have changed there."""

from dataclasses import replace

from airflow_provider_omgov.jobs.column_paths import path_of
from airflow_provider_omgov.jobs.rows.quality.declarations import Contract
from airflow_provider_omgov.jobs.rows.quality.ledger import Ledger
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.contracts import StoredContract, Terms
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server

_PARTS = {"description": "description", "columns": "schema", "max_minutes": "freshness"}


def register(
    server: Server, table: Asset, contract: Contract, stored: StoredContract | None, test_ids: list[str], ledger: Ledger
) -> tuple[StoredContract, list[str]]:
    """Store the contract. Also returns a line for each of its terms that a person has changed in OpenMetadata."""
    known = table.columns_by_path()
    promised = {path_of(column.name, known): column for column in contract.columns}
    if stored and promised.keys() - known.keys():
        return stored, []  # the server refuses a column that the table lacks; that is a breach, not a new contract
    columns = {
        known[path].name: (column.type or known[path].data_type or "UNKNOWN").partition("(")[0]
        for path, column in promised.items()
        if path in known and len(names.split(path)) == 1
    }
    terms = Terms(contract.description, columns, test_ids, contract.freshness.minutes if contract.freshness else None)
    before = stored.terms if stored else Terms.of({})
    merged, edited, written = terms, [], {}
    for part, word in _PARTS.items():
        field, old, new = f"contract::{word}", getattr(before, part), getattr(terms, part)
        is_first = bool(new) and not (stored and ledger.knows(field))
        is_dropped = not new and part == "description"  # the last one stays
        if not is_dropped and (is_first or ledger.may_set(field, old, new)):
            written[field] = [new] if new else []
            ledger.note(field, [old, new] if old != new else written[field])
        else:
            merged = replace(merged, **{part: old})
            if new and part != "description":
                edited.append(f"its {word} was changed in OpenMetadata; make the file match, or undo that change")
    ours = [it for it in before.test_ids if ledger.wrote("contract::tests", it)]
    added = [it for it in terms.test_ids if it in ours or it not in before.test_ids]
    ledger.note("contract::tests", [*ours, *added])
    merged = replace(merged, test_ids=sorted(set(before.test_ids).difference(ours).union(terms.test_ids)))

    ledger.save()
    if stored:
        server.contracts.update(stored, merged)
    stored = stored or server.contracts.create(table, contract.name, merged)
    for field, values in (written | {"contract::tests": added}).items():
        ledger.note(field, values)
    ledger.save()
    return stored, edited
