"""What landed, read back through the REST API. Each finding is printed only if the reply bears it out."""

from collections.abc import Iterator
from typing import Any

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.demo import lakehouse, names
from airflow_provider_omgov.demo.target import Target
from airflow_provider_omgov.openmetadata.errors import ForbiddenError
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.names import place

Tables = dict[str, dict[str, Any]]
_WIDTH = 100


def read(http: Http, *services: str) -> Tables:
    """Tables by FQN, each with its version, its sample and the edges that lead to it."""
    databases = (f"{service}.default" for service in services)
    return {
        table["fullyQualifiedName"]: table
        | {
            "sample": http.get(f"/tables/{table['id']}/sampleData").get("sampleData"),
            "edges": http.get(f"/lineage/table/{table['id']}", upstreamDepth=1, downstreamDepth=0).get("upstreamEdges"),
        }
        for database in databases
        if http.find(f"/databases/name/{database}")
        for table in http.pages("/tables", database=database, fields="columns,tags,extension")
    }


def findings(target: Target, tables: Tables) -> Iterator[str]:
    for fqn in names.TABLES:
        _require(tables.get(fqn, {}).get("sample"), f"{fqn} or its sample is missing")
    yield "\nTables"
    for fqn, table in tables.items():
        yield f"  {fqn}: {len(table['columns'])} columns" + "".join(f", tag {it}" for it in _tags(table))

    trips = tables[names.TRIPS_FILE]
    _require(_cells(trips, "역명") == lakehouse.TRIPS["역명"], "the Korean sample is not what the file holds")
    yield "\nSample of trips.csv, a CP949 file"
    yield from _rows(trips, 2)

    depots = tables[names.DEPOTS]
    contacts = _cells(depots, "contact")
    _require(contacts and not any("@" in str(cell) for cell in contacts), "the e-mail addresses are not masked")
    yield "\nSample of transit.depots, with its e-mail addresses masked"
    yield from _rows(depots, 2)

    links = {
        place(link["toColumn"])[-1]: sorted(place(column)[-1] for column in link["fromColumns"])
        for edge in tables[names.TRIPS]["edges"] or ()
        if edge["fromEntity"] == trips["id"]
        for link in edge.get("lineageDetails", {}).get("columnsLineage", ())
    }
    _require(links == lakehouse.LINKS, "the column lineage is not what was declared")
    yield "\nColumn lineage, from trips.csv to transit.trips"
    yield from (f"  {', '.join(sources)} -> {column}" for column, sources in links.items())

    _require(all(names.TAG in _tags(it) for it in (tables[names.TRIPS], depots)), f"a table lacks {names.TAG}")
    yield from _access(target)


def curation(http: Http) -> Iterator[str]:
    """What the rule set has given each table: the domain's own values, or else the default tier."""
    yield "\nTiers, owners and domains, read back"
    for fqn in names.TABLES:
        table = http.get(f"/tables/name/{segment(fqn)}", fields="tags,owners,domains")
        found = [it for it in _tags(table) if it.startswith("Tier.")]
        found += [it["name"] for field in ("owners", "domains") for it in table.get(field) or ()]
        declared = ["Tier.Tier1", names.OWNERS, names.DOMAIN] if fqn.startswith(names.LAKE) else ["Tier.Tier3"]
        _require(found == declared, f"{fqn} is not curated as the rules say")
        yield f"  {fqn}: {', '.join(found)}"


def previews(tables: Tables) -> Iterator[str]:
    for table in tables.values():
        rows = f"{len(table['sample']['rows'])} sample rows" if table["sample"] else "no sample"
        yield f"  {table['name']}: {len(table['columns'])} columns, {rows}"
        yield from (f"  {line}" for line in _rows(table, 1) if table["sample"])


def _access(target: Target) -> Iterator[str]:
    if not target.blocked:
        roles = target.reader.get(f"/teams/name/{names.TEAM}", fields="defaultRoles").get("defaultRoles", ())
        held = [role["name"] for role in roles if role["name"].startswith(names.DENIAL)]
        _require(held, f"the team {names.TEAM} lacks the role that blocks it")
        yield f"\nAccess\n  The team {names.TEAM} has the role {held[0]}."
        yield "  No 403 was tried, as the demo makes no users here. Add someone to that team to see it."
        return
    yield f"\nAccess, as {names.USER} of the team {names.TEAM}"
    for fqn, expected in ((names.TRIPS, 403), (names.TRIPS_FILE, 200)):
        status = _status(target.blocked, fqn)
        _require(status == expected, f"the blocked user got {status} for {fqn}")
        yield f"  {status} for {fqn}"


def _status(http: Http, fqn: str) -> int:
    try:
        http.get(f"/tables/name/{segment(fqn)}")
    except ForbiddenError:
        return 403
    return 200


def _tags(table: dict[str, Any]) -> list[str]:
    return [label["tagFQN"] for label in table.get("tags") or ()]


def _cells(table: dict[str, Any], column: str) -> list[Any]:
    sample = table["sample"]
    return [cell for row in sample["rows"] for name, cell in zip(sample["columns"], row, strict=True) if name == column]


def _rows(table: dict[str, Any], count: int) -> Iterator[str]:
    sample = table["sample"]
    for row in (sample["columns"], *sample["rows"][:count]):
        text = " | ".join("" if cell is None else str(cell) for cell in row)
        line = "".join(it if it.isprintable() else " " for it in text)
        yield f"  {line[:_WIDTH]}{'...' * (len(line) > _WIDTH)}"


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise OmgovError(f"The DAG succeeded, but {otherwise}.")
