"""The glossary terms that an export names, as the CSV files that would create them."""

import csv
import io
from collections import defaultdict
from unicodedata import normalize

from airflow_provider_omgov.jobs.column_paths import with_parents
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import own
from airflow_provider_omgov.openmetadata.glossaries import Term
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.rules.export.tally import Tally, filled
from airflow_provider_omgov.rules.export.text import file_names

_FORMULA = ("=", "+", "-", "@")


def glossary_files(server: Server, tally: Tally) -> tuple[dict[str, str], dict[str, str]]:
    """The section `glossaries`, and the text of each file that it names. A term that a task imported is left to it."""
    needed = {it for kind, fqn in tally.needed if kind == "glossaryTerm" for it in with_parents(fqn)[2:]}
    rows: dict[str, list[list[str]]] = defaultdict(list)
    for glossary in sorted({names.split(it)[0] for it in needed}):
        written = {names.join(glossary)}
        for term in sorted(server.glossaries.terms(glossary) or (), key=lambda it: names.split(it.fqn)):
            if term.fqn not in needed:
                continue
            if term.state.imported or term.state.terms or names.parent(term.fqn) not in written:
                tally.omit(term.fqn, "the term itself", "it, or a term above it, comes from elsewhere")
            elif not (_fits_a_cell(term.name) and _fits_a_cell(glossary)):
                tally.omit(term.fqn, "the term itself", "its name does not fit a CSV file")
            else:
                written.add(term.fqn)
                rows[glossary].append(_row(term, tally))
                tally.counts["terms declared"] += 1
    section = {glossary: f"glossaries/{file}-terms.csv" for glossary, file in file_names(rows).items()}
    return section, {file: _as_csv(rows[glossary]) for glossary, file in section.items()}


def _row(term: Term, tally: Tally) -> list[str]:
    texts = {"display name": term.display_name or "", "description": term.description or ""}
    unfit = {what: not _fits_a_cell(text) for what, text in texts.items()}
    lists = filled(synonyms=term.synonyms, relations=term.relations, references=term.references, tags=term.tags)
    others = filled(owners=own(term.owners), reviewers=own(term.reviewers), properties=term.custom_properties)
    if left := [*filled(**unfit), *lists, *others]:
        tally.omit(term.fqn, f"{', '.join(left)} of the term", "OpenMetadata's own export of the glossary has those")
    parent = names.parent(term.fqn) if len(names.split(term.fqn)) > 2 else ""
    return [parent, term.name, *("" if unfit[what] else text for what, text in texts.items())]


def _fits_a_cell(text: str) -> bool:
    """Whether an import reads it back unchanged, and no spreadsheet takes it for a formula."""
    return normalize("NFC", text).strip() == text and not text.startswith(_FORMULA) and "\r" not in text


def _as_csv(rows: list[list[str]]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerows([["parent", "name", "displayName", "description"], *rows])
    return text.getvalue()
