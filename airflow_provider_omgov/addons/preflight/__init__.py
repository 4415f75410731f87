"""Checks an installation before it is trusted with a catalog, and gives a fix for each failure."""

import logging
from functools import partial
from pathlib import Path

from airflow.configuration import AIRFLOW_HOME, conf

from airflow_provider_omgov.addons.preflight import connections, exposure, generated, kafka, libraries, pods
from airflow_provider_omgov.addons.preflight.checklist import Finding, Look, run, summary, table
from airflow_provider_omgov.addons.preflight.cluster import Cluster
from airflow_provider_omgov.addons.preflight.server import ServerProbe
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.spec.addons import PreflightSpec

log = logging.getLogger(__name__)


def run_checks(spec: PreflightSpec, hook: OpenMetadataHook, dag_folder: str, report: Report) -> list[Finding]:
    """Run the checks, log their table and record them in the report. OpenMetadata's absence is one more row."""
    with ServerProbe(lambda: hook.endpoint) as probe:
        findings = run(_checks(spec, hook, dag_folder, probe), spec.only, spec.skip)
    log.info("Preflight: %s\n%s", summary(findings), table(findings))
    report.record(it.as_change() for it in findings)
    return findings


def _checks(spec: PreflightSpec, hook: OpenMetadataHook, dag_folder: str, probe: ServerProbe) -> dict[str, Look]:
    others = [it for it in dict.fromkeys(spec.connections) if it != hook.conn_id]
    cluster = Cluster(spec)
    return {
        "libraries": lambda: libraries.check(conf.get("api_auth", "jwt_issuer", fallback=None)),
        "openmetadata.version": partial(probe.check_version, spec.stock_workflows),
        "openmetadata.token": partial(probe.check_token, spec.min_token_days),
        "openmetadata.generated_configs": partial(
            generated.check,
            probe,
            Path(dag_folder, spec.generated_configs) if spec.generated_configs else _plugins_folder(),
            asked=bool(spec.generated_configs),
            fernet_key=lambda: hook.extras.get("fernet_key"),
            least_days=spec.min_token_days,
        ),
        "openmetadata.restrictions": partial(exposure.check, probe, spec.restricted_services),
        "openmetadata.kafka_services": partial(kafka.check_services, probe),
        **{f"connection:{conn_id}": partial(connections.check_connection, conn_id) for conn_id in others},
        "kafka_protocol": partial(connections.check_kafka_protocols, others),
        "ca_file": partial(connections.check_ca_files, spec.ca_files, [hook.conn_id, *others]),
        "kubernetes.db_driver": partial(pods.check_driver, cluster),
        "kubernetes.oom_kills": partial(pods.check_oom_kills, cluster, spec.hours),
        "kubernetes.restarts": partial(pods.check_restarts, cluster, spec.hours),
        "kubernetes.secret_mounts": partial(pods.check_secrets, cluster, spec.secrets),
    }


def _plugins_folder() -> Path:
    """Where OpenMetadata's Airflow plugin is set to put the configs that it generates."""
    usual = f"{AIRFLOW_HOME}/dag_generated_configs"
    return Path(conf.get("openmetadata_airflow_apis", "dag_generated_configs", fallback=usual) or usual)
