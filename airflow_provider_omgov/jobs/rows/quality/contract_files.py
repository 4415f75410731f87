"""Reads a contract's file, in this provider's format or in the Open Data Contract Standard's."""

from collections.abc import Callable

from airflow_provider_omgov.jobs.rows.quality.declarations import read_contract
from airflow_provider_omgov.jobs.rows.quality.promises import Contract
from airflow_provider_omgov.sources.documents import read_document
from airflow_provider_omgov.spec.quality import QualityTest


def read_contracts(data: bytes, file: str, check: Callable[[QualityTest, str], None] | None = None) -> list[Contract]:
    """One contract for each table of the file. `check` may refuse a test, and gets the start of an error about it."""
    root = read_document(data, file)
    if "table" in root.members or not root.members.keys() & {"apiVersion", "kind"}:
        return [read_contract(root, file, check)]
    # Most tasks have no such file, and the standard's models take a while to build.
    from airflow_provider_omgov.jobs.rows.quality.odcs.reading import read_odcs

    return read_odcs(root, file)
