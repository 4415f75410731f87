"""Plans and applies as the command line does, and reads what people see."""

from urllib.parse import quote

import yaml

from airflow_provider_omgov.engine.review import fingerprint
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.rules.claims import Census
from airflow_provider_omgov.rules.loading import load_rules
from airflow_provider_omgov.rules.planning import plan_rules
from tests.support.runner import runner


def planned(make, *arguments, conn_id="openmetadata_default"):
    with runner("airflow", conn_id, dry_run=True) as it:
        return make(it, *arguments)


def applied(make, *arguments, conn_id="openmetadata_default", may_fail=False):
    """Apply the plan that a dry run shows, and return the report."""
    approved = fingerprint(planned(make, *arguments, conn_id=conn_id))
    with runner("airflow", conn_id, approved_plan=approved) as it:
        it.apply(make(it, *arguments))
    assert may_fail or not it.report.failures, it.report.why_failed()
    return it.report


def rule_set(folder, **sections):
    (folder := folder / "rules").mkdir(exist_ok=True)
    (folder / "rules.yaml").write_text(yaml.safe_dump(sections))
    return lambda it: plan_rules(it, load_rules(folder))


def census():
    with runner("airflow") as it:
        return Census(it.server)


def curation(admin, service):
    """By entity and field, the values of a database service and all in it, without this provider's state."""
    within = f"database={quote(f'{service}.default', safe='')}&limit=1000"
    fields = "tags,owners,domains,dataProducts,extension,certification"
    entities = [
        admin.ok("GET", f"/services/databaseServices/name/{service}?fields=tags,owners"),
        admin.ok("GET", f"/databases/name/{service}.default?fields={fields}"),
        *admin.ok("GET", f"/databaseSchemas?{within}&fields={fields}")["data"],
        *admin.ok("GET", f"/tables?{within}&fields={fields},columns")["data"],
    ]
    found = {}
    for it in entities:  # which grows
        entities += it.get("columns") or it.get("children") or ()
        values = {
            "description": gist(it.get("description")),
            "tags": sorted(label["tagFQN"] for label in it.get("tags", ())),
            "certification": it.get("certification", {}).get("tagLabel", {}).get("tagFQN"),
            **{name: sorted(_own(it.get(name, ()))) for name in ("owners", "domains", "dataProducts")},
            **{f"property {name}": value for name, value in it.get("extension", {}).items() if name != "omgov"},
        }
        found |= {(it["fullyQualifiedName"], name): value for name, value in values.items() if value}
    return found


def _own(refs):
    return (f"{it['type']}:{it['fullyQualifiedName']}" for it in refs if not it.get("inherited"))
