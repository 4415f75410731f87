import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.operators.arguments import flag, mapping, native, text, texts, whole_number
from airflow_provider_omgov.operators.base import GovernanceOperator, push
from airflow_provider_omgov.spec.globs import Globs

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.addons.preflight.catalog import Catalog
    from airflow_provider_omgov.addons.preflight.checklist import Check

log = logging.getLogger(__name__)

_ROWS_PUSHED = 200
_MOST_HOURS = 24 * 365


class PreflightOperator(GovernanceOperator):
    """Check libraries, OpenMetadata, connections, certificates and pods, and log a fix for each failure.

    It writes nothing. A check that cannot run fails the task, unless there is nothing of its kind here and no argument
    asks for it.

    :param connections: Ids of connections to try, besides OpenMetadata's.
    :param ca_files: Paths of CA files, besides those that the connections name.
    :param restricted_services: Services that must be restricted, besides those that are. `service=Classification.Tag`
        (or a dict) names the tag of a policy that was made by hand.
    :param generated_configs: The folder of the DAG configs that OpenMetadata generated; by default, where its Airflow
        plugin is set to put them.
    :param min_token_days: A token with fewer days left fails.
    :param stock_workflows: Fail if the installed SDK cannot run OpenMetadata's stock workflows against this server.
    :param kubeconfig: A file to use instead of the pod's service account.
    :param namespace: By default the kubeconfig's, or the pod's own.
    :param pod_selector: A label selector that narrows the pods, such as `tier=airflow`.
    :param secrets: Secrets that this task's own pod must have, as files or in its environment.
    :param hours: How far back OOM kills and restarts count.
    :param skip: Globs on the names in the table. Those are shown as not run, and do not fail the task.
    """

    template_fields = (
        *GovernanceOperator.template_fields,
        "connections",
        "ca_files",
        "restricted_services",
        "generated_configs",
        "min_token_days",
        "stock_workflows",
        "kubeconfig",
        "namespace",
        "pod_selector",
        "secrets",
        "hours",
        "skip",
    )

    def __init__(
        self,
        *,
        connections: Sequence[str] = (),
        ca_files: Sequence[str] = (),
        restricted_services: Sequence[str] | Mapping[str, str | None] = (),
        generated_configs: str | None = None,
        min_token_days: int | str = 14,
        stock_workflows: bool | str = False,
        kubeconfig: str | None = None,
        namespace: str | None = None,
        pod_selector: str | None = None,
        secrets: Sequence[str] = (),
        hours: int | str = 24,
        skip: Globs = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.connections = connections
        self.ca_files = ca_files
        self.restricted_services = restricted_services
        self.generated_configs = generated_configs
        self.min_token_days = min_token_days
        self.stock_workflows = stock_workflows
        self.kubeconfig = kubeconfig
        self.namespace = namespace
        self.pod_selector = pod_selector
        self.secrets = secrets
        self.hours = hours
        self.skip = skip

    def _run(self, report: Report, context: "Context") -> None:
        """There is no plan, and OpenMetadata's absence is one more row."""
        from airflow_provider_omgov.addons.preflight import checklist, libraries
        from airflow_provider_omgov.addons.preflight.catalog import Catalog

        with Catalog(lambda: self.hook.endpoint) as catalog:
            installed = checklist.Check("libraries", lambda: libraries.check(_jwt_issuer()))
            checks = [installed, *self._of_openmetadata(catalog), *self._of_connections(), *self._of_kubernetes()]
            rows = checklist.run(checks, only=self.only_globs, skip=texts("skip", self.skip))
        log.info("Preflight: %s\n%s", checklist.summary(rows), checklist.table(rows))
        report.record(row.as_change() for row in rows)
        results = {row.entity: row.result for row in rows[:_ROWS_PUSHED]}
        push(context, "checks", results)  # the report lists nothing that passed
        if all(row.excused for row in rows) and not flag("allow_empty", self.allow_empty):
            raise ConfigurationError("No check ran; narrow skip, or set allow_empty=True.")

    def _of_openmetadata(self, catalog: "Catalog") -> list["Check"]:
        from airflow_provider_omgov.addons.preflight import exposure, generated, kafka
        from airflow_provider_omgov.addons.preflight.checklist import Check

        days = whole_number("min_token_days", self.min_token_days)
        folder = text("generated_configs", self.generated_configs)
        stale_tokens = partial(
            generated.check,
            catalog,
            Path(self.dag_folder, folder) if folder else _plugins_folder(),
            asked=bool(folder),
            fernet_key=lambda: self.hook.extras.get("fernet_key"),
            least_days=days,
        )
        stock_workflows = flag("stock_workflows", self.stock_workflows)
        return [
            Check("openmetadata.version", partial(catalog.check_version, stock_workflows)),
            Check("openmetadata.token", partial(catalog.check_token, days)),
            Check("openmetadata.generated_configs", stale_tokens),
            Check("openmetadata.restrictions", partial(exposure.check, catalog, _tags_of(self.restricted_services))),
            Check("openmetadata.kafka_services", partial(kafka.check_services, catalog)),
        ]

    def _of_connections(self) -> list["Check"]:
        from airflow_provider_omgov.addons.preflight import connections
        from airflow_provider_omgov.addons.preflight.checklist import Check

        ids = [it for it in dict.fromkeys(texts("connections", self.connections)) if it != self.openmetadata_conn_id]
        files = texts("ca_files", self.ca_files)
        return [
            *(Check(f"connection:{conn_id}", partial(connections.check_connection, conn_id)) for conn_id in ids),
            Check("kafka_protocol", partial(connections.check_kafka_protocols, ids)),
            Check("ca_file", partial(connections.check_ca_files, files, [self.openmetadata_conn_id, *ids])),
        ]

    def _of_kubernetes(self) -> list["Check"]:
        from airflow_provider_omgov.addons.preflight import driver, pods
        from airflow_provider_omgov.addons.preflight.checklist import Check
        from airflow_provider_omgov.addons.preflight.cluster import Cluster

        if not 0 < (hours := whole_number("hours", self.hours)) <= _MOST_HOURS:
            raise ConfigurationError(f"hours must be from 1 to {_MOST_HOURS}, not {hours}.")
        secrets = texts("secrets", self.secrets)
        where = [text(name, getattr(self, name)) for name in ("kubeconfig", "namespace", "pod_selector")]
        cluster = Cluster(where[0], where[1], where[2], asked=any([*where, *secrets]))
        return [
            Check("kubernetes.db_driver", partial(driver.check, cluster)),
            Check("kubernetes.oom_kills", partial(pods.check_oom_kills, cluster, hours)),
            Check("kubernetes.restarts", partial(pods.check_restarts, cluster, hours)),
            Check("kubernetes.secret_mounts", partial(pods.check_secrets, cluster, secrets)),
        ]


def _tags_of(services: Any) -> dict[str, str | None]:
    if isinstance(native(services), Mapping):
        return {
            name: text("restricted_services", tag) for name, tag in mapping("restricted_services", services).items()
        }
    pairs = (entry.partition("=") for entry in texts("restricted_services", services))
    return {name.strip(): tag.strip() or None for name, _, tag in pairs}


def _jwt_issuer() -> str | None:
    from airflow.configuration import conf

    return conf.get("api_auth", "jwt_issuer", fallback=None)


def _plugins_folder() -> Path:
    from airflow.configuration import AIRFLOW_HOME, conf

    usual = f"{AIRFLOW_HOME}/dag_generated_configs"
    return Path(conf.get("openmetadata_airflow_apis", "dag_generated_configs", fallback=usual) or usual)
