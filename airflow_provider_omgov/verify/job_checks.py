"""The checks of the main jobs. Each runs its job, and then reads the result through the plain REST API."""

from dataclasses import replace
from functools import partial

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.openmetadata.http import segment
from airflow_provider_omgov.openmetadata.patch import add
from airflow_provider_omgov.openmetadata.quality import CASES
from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.jobs import (
    CurateSpec,
    GlossarySpec,
    IngestSpec,
    LineageSpec,
    ProfileSpec,
    QualitySpec,
    SampleSpec,
    TagSpec,
)
from airflow_provider_omgov.spec.jobs.access import LiftSpec
from airflow_provider_omgov.spec.quality import QualityTest
from airflow_provider_omgov.spec.selector import Selector
from airflow_provider_omgov.verify.names import DESCRIPTION, FAILING_TEST, PASSING_TEST
from airflow_provider_omgov.verify.source import ADDED_COLUMN, CLIENTS, CUSTOMERS, ORDERS, ROWS, TABLES
from airflow_provider_omgov.verify.trial import Json, NotCheckedError, Trial, expect

_BY_HAND = "A person wrote this."
_DEFINITION = "Money that comes in."
_MASK = "********"


def ingest(trial: Trial) -> None:
    trial.run(trial.on_source(IngestSpec))
    for name in TABLES:
        table = trial.table(name)
        columns = [(it["name"], it["dataType"]) for it in table["columns"]]
        expect(f"The columns of {name}", columns, [("id", "LONG"), ("email", "STRING"), ("amount", "LONG")])
        expect(f"The description of {name}", table.get("description"), trial.source.comment)


def edit(trial: Trial) -> None:
    names = trial.names
    trial.make("/tags", names.persons_tag.partition(".")[2], classification=names.run)
    label = {"tagFQN": names.persons_tag, "source": "Classification", "labelType": "Manual", "state": "Confirmed"}
    edits = [add("/description", _BY_HAND), add("/columns/0/description", _BY_HAND), add("/columns/0/tags", [label])]
    trial.http.patch(f"/tables/{trial.table(CUSTOMERS)['id']}", edits)

    trial.source, trial.jobs = replace(trial.source, is_altered=True), []
    trial.run(trial.on_source(IngestSpec))
    expect("The columns", [it["name"] for it in trial.table(CUSTOMERS)["columns"]], [*ROWS, ADDED_COLUMN])
    expect("A description that nobody edited", trial.table(ORDERS).get("description"), trial.source.comment)
    _expect_edits(trial, CUSTOMERS)


def tag(trial: Trial) -> None:
    names = trial.names
    tagging = partial(TagSpec, claimant=names.run, tags=(names.tag,), define={names.tag: DESCRIPTION})
    trial.run(tagging(select=names.select(CUSTOMERS)))
    trial.run(tagging(select=names.select(CUSTOMERS, "id")))
    expect("The table's tags", trial.labels(CUSTOMERS), [names.tag])
    expect("The column's tag", names.tag in trial.labels(CUSTOMERS, "id"), True)
    expect("The tags of a table that was not selected", trial.labels(ORDERS), [])


def curate(trial: Trial) -> None:
    names = trial.names
    trial.make("/domains", names.domain, domainType="Aggregate")
    select, owners = names.select(CUSTOMERS), (names.blocked_team,)
    trial.run(CurateSpec(claimant=names.run, select=select, owners=owners, domain=names.domain))
    expect("The owner and the domain", _owners_and_domains(trial, CUSTOMERS), [names.blocked_team, names.domain])


def glossary(trial: Trial) -> None:
    names, file = trial.names, f"name,description,synonyms\nRevenue,{_DEFINITION},Turnover\n"
    trial.environment = replace(trial.environment, read_file=lambda *_: file.encode())
    trial.run(GlossarySpec(claimant=names.run, glossary=names.glossary, file="terms.csv"))
    term = trial.read("/glossaryTerms", names.term)
    expect("The term", (term.get("description"), term.get("synonyms")), (_DEFINITION, ["Turnover"]))
    trial.run(TagSpec(claimant=names.run, select=names.select(CUSTOMERS, "amount"), tags=(names.term,)))
    expect("The column's term", trial.labels(CUSTOMERS, "amount"), [names.term])


def lineage(trial: Trial) -> None:
    source, target = map(trial.names.table, (ORDERS, CUSTOMERS))
    trial.run(LineageSpec(claimant=trial.names.run, edges=(Edge(source, target, {"amount": ["amount", "id"]}),)))
    expect("The column links", _upstream(trial, CUSTOMERS), [{"amount": [f"{source}.amount", f"{source}.id"]}])


def sample(trial: Trial) -> None:
    trial.run(trial.on_source(SampleSpec))
    stored = trial.http.get(f"/tables/{trial.table(CUSTOMERS)['id']}/sampleData").get("sampleData")
    # Where the server masks a column by itself, it changes the column's name. So these masks are the job's.
    expect("The sample", _cells(stored), [("1", _MASK, "10"), ("2", _MASK, "20"), ("3", _MASK, "-5")])


def profile(trial: Trial) -> None:
    trial.run(trial.on_source(ProfileSpec))
    stored = trial.http.get(f"/tables/{segment(trial.names.table(CUSTOMERS))}/tableProfile/latest")
    columns = {it["name"]: it.get("profile") or {} for it in stored["columns"]}
    expect("The row count", (stored.get("profile") or {}).get("rowCount"), 3)
    expect("The range of amount", [columns["amount"].get(it) for it in ("min", "max")], [-5, 20])


def test(trial: Trial) -> None:
    def declared(key: str, kind: str, **parameters: int) -> QualityTest:
        column, name = key.split(".")
        return QualityTest("*", kind, column, parameters, name=name)

    tests = (
        declared(PASSING_TEST, "columnValuesToBeNotNull"),
        declared(FAILING_TEST, "columnValuesToBeBetween", minValue=0),
    )
    trial.run(trial.on_source(QualitySpec, tests=tests), tolerated=["test"])
    for name in TABLES:
        expect(f"The results of {name}", _results(trial, name), {PASSING_TEST: "Success", FAILING_TEST: "Failed"})
    expect("The failed rows", _cells(trial.http.get(failed_rows_path(trial, CUSTOMERS))), [("3", _MASK, "-5")])


def second_run(trial: Trial) -> None:
    def last_writes() -> dict[str, object]:
        lasting = (it for it in trial.names.contents() if it.kind not in ("testCase", "testSuite", "user"))
        found = ((it, trial.http.find(it.path)) for it in lasting)  # results and logins may change the others
        return {f"{it.kind} {it.fqn}": (stored["version"], stored["updatedAt"]) for it, stored in found if stored}

    if not any(isinstance(it, IngestSpec) for it in trial.jobs):
        raise NotCheckedError('It needs the ingestion of "edit" to succeed.')
    before, written = last_writes(), []
    for spec in list(trial.jobs):
        report = trial.run(spec, tolerated=["setting", "test"])
        if not isinstance(spec, SampleSpec | ProfileSpec | QualitySpec):  # these store their findings anew
            written += [f"{it.kind} {it.entity}" for it in report if it.action in ("created", "updated", "deleted")]
    after = last_writes()
    if written := written + [it for it in before | after if before.get(it) != after.get(it)]:
        raise OmgovError(f"The second run wrote to the {written[0]}.")


def rename(trial: Trial) -> None:
    def curation(table: str) -> Json:
        return {
            "tags": [trial.labels(table, it) for it in ("", *ROWS)],
            "owner and domain": _owners_and_domains(trial, table),
            "lineage": _upstream(trial, table),
            "tests": sorted(_results(trial, table)),
        }

    before = curation(CUSTOMERS)
    trial.source = replace(trial.source, is_renamed=True)
    trial.run(trial.on_source(IngestSpec))
    _expect_edits(trial, CLIENTS)
    for what, kept in curation(CLIENTS).items():
        expect(f"The renamed table's {what}", kept, before[what])
    old = trial.http.find(f"/tables/name/{segment(trial.names.table(CUSTOMERS))}")
    expect("A table of the old name", old and old["name"], None)


def withdrawal(trial: Trial) -> None:
    mark, everything = trial.names.run, Selector(service=trial.names.service)
    trial.run(TagSpec(claimant=mark, select=everything, tags=(), prune=True))
    trial.run(CurateSpec(claimant=mark, select=everything, prune=True))
    trial.run(LineageSpec(claimant=mark, prune=True, allow_empty=True))
    trial.run(LiftSpec(claimant=mark, admin_conn_id=trial.admin_conn_id))
    labels = [it for table in (CLIENTS, ORDERS) for column in ("", *ROWS) for it in trial.labels(table, column)]
    expect("The tags", labels, [trial.names.persons_tag])
    expect("The owner and the domain", _owners_and_domains(trial, CLIENTS), [])
    expect("The edges", _upstream(trial, CLIENTS), [])
    expect("The roles and policies", [it.fqn for it in trial.names.access_rules() if trial.http.find(it.path)], [])
    _expect_edits(trial, CLIENTS)


def failed_rows_path(trial: Trial, table: str) -> str:
    return f"{CASES}/{trial.read(CASES, f'{trial.names.table(table)}.{FAILING_TEST}')['id']}/failedRowsSample"


def _expect_edits(trial: Trial, name: str) -> None:
    table = trial.table(name)
    expect("The person's descriptions", [it.get("description") for it in (table, table["columns"][0])], [_BY_HAND] * 2)
    expect("The person's tag", trial.names.persons_tag in trial.labels(name, "id"), True)


def _owners_and_domains(trial: Trial, name: str) -> list[str]:
    table = trial.table(name)
    return [it["name"] for field in ("owners", "domains") for it in table.get(field) or ()]


def _upstream(trial: Trial, name: str) -> list[dict[str, list[str]]]:
    """For each edge into the table, its columns and those that feed them."""
    graph = trial.http.get(f"/lineage/table/{trial.table(name)['id']}", upstreamDepth=1, downstreamDepth=0)
    details = (edge.get("lineageDetails") or {} for edge in graph.get("upstreamEdges") or ())
    prefix = f"{trial.names.table(name)}."
    return [
        {link["toColumn"].removeprefix(prefix): sorted(link["fromColumns"]) for link in it.get("columnsLineage") or ()}
        for it in details
    ]


def _results(trial: Trial, table: str) -> dict[str, str | None]:
    """The latest status of each test that the table has."""
    paths = {it: f"{CASES}/name/{segment(f'{trial.names.table(table)}.{it}')}" for it in (PASSING_TEST, FAILING_TEST)}
    cases = {key: trial.http.find(path, fields="testCaseResult") for key, path in paths.items()}
    return {key: (it.get("testCaseResult") or {}).get("testCaseStatus") for key, it in cases.items() if it}


def _cells(stored: Json | None) -> list[tuple[str, ...]]:
    """The rows of a sample as texts, in the columns that the tables have from the start."""
    rows = (dict(zip(stored["columns"], row, strict=False)) for row in stored.get("rows") or ()) if stored else ()
    return sorted(tuple(str(row.get(column)) for column in ROWS) for row in rows)
