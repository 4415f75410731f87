"""Checks an installation before it is trusted with a catalog, and gives a fix for each failure."""

import logging
from functools import partial
from pathlib import Path

from airflow.configuration import AIRFLOW_HOME, conf

from airflow_provider_omgov.addons.preflight import (
    checklist,
    connections,
    driver,
    exposure,
    generated,
    kafka,
    libraries,
    pods,
)
from airflow_provider_omgov.addons.preflight.checklist import Finding
from airflow_provider_omgov.addons.preflight.cluster import Cluster
from airflow_provider_omgov.addons.preflight.server import ServerProbe
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.spec.addons import PreflightSpec

log = logging.getLogger(__name__)


def run_checks(spec: PreflightSpec, hook: OpenMetadataHook, dag_folder: str, report: Report) -> list[Finding]:
    """Run the checks, log their table and record them in the report. OpenMetadata's absence is one more row."""
    with ServerProbe(lambda: hook.endpoint) as probe:
        findings = checklist.run(_checks(spec, hook, dag_folder, probe), only=spec.only, skip=spec.skip)
    log.info("Preflight: %s\n%s", checklist.summary(findings), checklist.table(findings))
    report.record(it.as_change() for it in findings)
    return findings


def check_some_ran(findings: list[Finding], spec: PreflightSpec) -> None:
    if all(it.excused for it in findings) and not spec.allow_empty:
        raise ConfigurationError("No check ran; narrow skip, or set allow_empty=True.")


def _checks(spec: PreflightSpec, hook: OpenMetadataHook, dag_folder: str, probe: ServerProbe) -> checklist.Checks:
    others = [it for it in dict.fromkeys(spec.connections) if it != hook.conn_id]
    where = spec.kubeconfig, spec.namespace, spec.pod_selector
    cluster = Cluster(*where, asked=any([*where, *spec.secrets]))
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
        "kubernetes.db_driver": partial(driver.check, cluster),
        "kubernetes.oom_kills": partial(pods.check_oom_kills, cluster, spec.hours),
        "kubernetes.restarts": partial(pods.check_restarts, cluster, spec.hours),
        "kubernetes.secret_mounts": partial(pods.check_secrets, cluster, spec.secrets),
    }


def _plugins_folder() -> Path:
    """Where OpenMetadata's Airflow plugin is set to put the configs that it generates."""
    usual = f"{AIRFLOW_HOME}/dag_generated_configs"
    return Path(conf.get("openmetadata_airflow_apis", "dag_generated_configs", fallback=usual) or usual)
