"""The demo from start to end."""

import socket
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.demo import evidence, lakehouse, names, rules, target
from airflow_provider_omgov.demo.deployment import Deployment, TaskOutcome
from airflow_provider_omgov.spec.names import RECORDS_SERVICE

_DAG = "govern_lakehouse"
_RULES_DAG = "govern_by_rules"
_ADMIN = "openmetadata_admin"
_LOG_LINES = 8
_PROPERTY_NOTE = 'The provider defines the custom property "omgov" on the entity types it writes; --clean leaves that.'
_PACKAGE = Path(__file__).parents[1]
# A wheel carries them in the package. An editable install finds them in the checkout.
_EXAMPLES = _PACKAGE / "example_dags" if (_PACKAGE / "example_dags").is_dir() else _PACKAGE.parent / "dags"
_DEFAULTS = """

# Added by `omgov demo`, so that the trigger form opens filled in for its lakehouse.
for holder in (dag, *dag.tasks):
    for name, value in {defaults!r}.items():
        holder.params[name] = value
"""


def clean(url: str, token: str) -> None:
    print(_PROPERTY_NOTE if target.clean(target.client(url, token)) else "Nothing of the demo's is there.")


def run(url: str | None, token: str, csv: Path | None, ui_port: int | None) -> None:
    _check_environment(ui_port)
    with tempfile.TemporaryDirectory(prefix="omgov-demo-") as folder:
        home = Path(folder).resolve()
        _install_dags(home, csv, on_sandbox=not url)
        with Deployment(home) as airflow, target.own_server(url, token) if url else target.sandbox() as server:
            print(f"Writing to {server.title}.")
            if url:
                print(
                    f"It makes only names that start with {names.PREFIX}, and the pipeline service {RECORDS_SERVICE}."
                )
                print("--clean removes them.")
                print(_PROPERTY_NOTE)
            try:
                _show(airflow, server, csv, ui_port)
            except OmgovError:
                _keep_log(airflow.log)
                raise


def _check_environment(ui_port: int | None) -> None:
    if int(version("sqlalchemy").partition(".")[0]) < 2:
        raise ConfigurationError(
            f"The demo's SQLite catalog needs SQLAlchemy 2, and this Airflow {version('apache-airflow')} environment "
            f"has {version('sqlalchemy')}. Run it on the Airflow 3.3 line (make demo); the operators work on both."
        )
    try:
        socket.create_server(("127.0.0.1", ui_port or 0)).close()
    except OSError:
        raise ConfigurationError(f"Cannot listen on port {ui_port}; choose another with --port.") from None


def _install_dags(home: Path, csv: Path | None, on_sandbox: bool) -> None:
    (home / "dags").mkdir()
    _install(
        _DAG,
        home,
        lake_service=names.LAKE,
        files_service=names.FILES,
        files_uri=(home / "open-data").as_uri(),
        tag=names.TAG,
        teams=[names.TEAM],
        admin_conn_id=_ADMIN if on_sandbox else None,
        search_access_control_is_on=not on_sandbox,  # `own_server` checks it, or says that it could not
        edge_from=names.TRIPS_FILE,
        edge_to=names.TRIPS,
        edge_columns=lakehouse.LINKS,
    )
    _install(_RULES_DAG, home)
    rules.write_rules(home / "dags" / "governance")
    if csv:
        for dag_id in ("ingest_csv", "sample_csv"):
            _install(dag_id, home, service=names.YOUR_FILES, uri=csv.resolve().as_uri())


def _install(dag_id: str, home: Path, **defaults: Any) -> None:
    """Copy an example DAG as it ships, with other defaults for its form."""
    text = (_EXAMPLES / f"{dag_id}.py").read_text("utf-8") + _DEFAULTS.format(defaults=defaults)
    (home / "dags" / f"{dag_id}.py").write_text(text, "utf-8")


def _show(airflow: Deployment, server: target.Target, csv: Path | None, ui_port: int | None) -> None:
    lakehouse.write_files(airflow.home / "open-data")
    airflow.connect("lakekeeper", conn_type="omgov_iceberg", extra=lakehouse.write_tables(airflow.home / "lake"))
    endpoint, extra = server.writer.endpoint, {"pipeline_service": names.PIPELINES}
    airflow.connect("openmetadata_default", conn_type="omgov", host=endpoint.url, password=endpoint.token, extra=extra)
    if server.admin:
        airflow.connect(_ADMIN, conn_type="omgov", host=endpoint.url, password=server.admin.endpoint.token)

    _run_main_dag(airflow, server)
    _run_rules_dag(airflow, server)
    all_landed = not csv or _load_users_files(airflow, server, csv)
    if ui_port is not None:
        _serve(airflow, ui_port)
    if not all_landed:
        raise OmgovError("Not all of your files landed; the lines that start with FAILED say why.")


def _run_main_dag(airflow: Deployment, server: target.Target) -> None:
    print(f"\nRunning the DAG {_DAG} in Airflow {version('apache-airflow')}", flush=True)
    _show_outcomes(airflow.run(_DAG))
    tables = evidence.read(server.reader, names.LAKE, names.FILES)
    print("\nAll that follows was read back through the REST API.")
    for line in evidence.findings(server, tables):
        print(line)

    print("\nRunning it again", flush=True)
    _require_success(tasks := airflow.run(_DAG))
    writes = sum(task.report["counts"][action] for task in tasks for action in ("created", "updated", "deleted"))
    if writes or evidence.read(server.reader, names.LAKE, names.FILES) != tables:
        raise OmgovError("The second run changed something.")
    print(f"  Nothing changed: all {len(tables)} tables have the same versions, tags, samples and lineage.")


def _run_rules_dag(airflow: Deployment, server: target.Target) -> None:
    print(f"\nPlanning a rule set of two YAML files, by a dry run of the DAG {_RULES_DAG}", flush=True)
    _require_success(tasks := airflow.run(_RULES_DAG, dry_run=True))
    [planned] = (task.xcoms for task in tasks if task.task_id == "governance.apply")
    for line in planned["plan_markdown"].splitlines():
        if line and not line.startswith("```"):
            print(f"  {line.replace('**', '')}")

    print(f"\nApplying that plan by its fingerprint, {planned['plan_fingerprint']}", flush=True)
    _show_outcomes(airflow.run(_RULES_DAG, approved_plan=planned["plan_fingerprint"]))
    for line in evidence.curation(server.reader):
        print(line)


def _show_outcomes(tasks: Sequence[TaskOutcome]) -> None:
    width = max(len(task.task_id) for task in tasks)
    for task in tasks:
        counts = ", ".join(f"{count} {action}" for action, count in task.report.get("counts", {}).items() if count)
        print(f"  {task.task_id:<{width}}  {task.state}  {counts}".rstrip())
    _require_success(tasks)


def _load_users_files(airflow: Deployment, server: target.Target, folder: Path) -> bool:
    """Ingest and sample the user's files; return whether all landed. Two DAGs let good files outlast a bad one."""
    print(f"\nYour files in {folder}, as the service {names.YOUR_FILES}", flush=True)
    ingested, sampled = airflow.run("ingest_csv"), airflow.run("sample_csv")
    for line in evidence.previews(evidence.read(server.reader, names.YOUR_FILES)):
        print(line)
    failures = _failures(sampled) | _failures(ingested)  # ingestion knows the first cause
    for entity, reason in failures.items():
        print(f"  FAILED {entity}: {reason}")
    return not failures


def _serve(airflow: Deployment, port: int) -> None:
    print("\nStarting Airflow's web UI", flush=True)
    url = airflow.serve("dag-processor", port=port)
    with suppress(KeyboardInterrupt):
        print(f"  Open {url}/dags/{_DAG} and press Trigger. Log in as admin, password {airflow.password}")
        print("  Ctrl-C stops it.", flush=True)
        while True:
            airflow.watch()


def _failures(tasks: Sequence[TaskOutcome]) -> dict[str, str]:
    unexplained = {it.task_id: "see the log" for it in tasks if it.state == "failed" and not it.report}
    return unexplained | {it["entity"]: it["reason"] for task in tasks for it in task.report.get("failures", ())}


def _require_success(tasks: Sequence[TaskOutcome]) -> None:
    if any(task.state != "success" for task in tasks):
        raise OmgovError("The DAG failed:" + "".join(f"\n  {name}: {why}" for name, why in _failures(tasks).items()))


def _keep_log(log: Path) -> None:
    with tempfile.NamedTemporaryFile(prefix="omgov-demo-", suffix=".log", delete=False) as kept:
        kept.write(log.read_bytes())
    sys.stdout.flush()
    print(f"\nAirflow's log is in {kept.name}. It ends:", file=sys.stderr)
    for line in log.read_text("utf-8", "replace").splitlines()[-_LOG_LINES:]:
        print(f"  {line[:200]}", file=sys.stderr)
