"""The database driver of Airflow's dag-processor. Of its URI, only the scheme is ever shown."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from airflow_provider_omgov.addons.preflight.checklist import CannotRunError, Finding, failed, passed, unseen
from airflow_provider_omgov.addons.preflight.cluster import Cluster, ConfigData, Json

_COMPONENT = "dag-processor"
_LABELS = ("component", "app.kubernetes.io/component")
_VARIABLES = ("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "AIRFLOW__CORE__SQL_ALCHEMY_CONN")
_BY_HAND = "see that its URI starts with mysql+pymysql:// or postgresql, and name this check in skip"

Read = Callable[[str, str], ConfigData | None]
"""From a kind, `secret` or `configmap`, and a name, to what that holds."""


class _Setting(NamedTuple):
    value: str
    place: str
    changed: str = ""


def check(cluster: Cluster) -> Iterator[Finding]:
    if not (pods := [pod for pod in cluster.pods if is_dag_processor(pod)]):
        found = f"no live pod in {cluster.namespace} is labelled component={_COMPONENT}"
        yield unseen(found, "set namespace to Airflow's, or name this check in skip")
    read = cache(cluster.stored)
    for pod in pods:
        try:
            finding = judge(pod, read)
        except CannotRunError as error:
            finding = error.finding
        yield finding.about(pod["metadata"]["name"])


def is_dag_processor(pod: Json) -> bool:
    labels = pod["metadata"].get("labels") or {}
    ended = pod.get("status", {}).get("phase") in ("Succeeded", "Failed") or pod["metadata"].get("deletionTimestamp")
    return not ended and _COMPONENT in map(labels.get, _LABELS)


def judge(pod: Json, read: Read) -> Finding:
    containers = pod["spec"]["containers"]
    container = next((it for it in containers if it["name"] == _COMPONENT), containers[0])
    if not (setting := next(filter(None, (_setting(container, name, read) for name in _VARIABLES)), None)):
        return unseen(f"its environment has no {_VARIABLES[0]}", _BY_HAND)
    uri, place, changed = setting
    if not (scheme := re.match(r"\s*((?:mysql|mariadb|postgres(?:ql)?|sqlite)(?:\+\w+)?)://", uri)):
        return unseen(f"{place} does not start with a database's scheme", _BY_HAND)
    if re.fullmatch(r"(mysql|mariadb)(\+mysqldb)?", scheme[1]):
        return failed(
            f"it uses MySQLdb ({scheme[1]}:// in {place}), whose idle connections die behind cloud NAT",
            "start the URI with mysql+pymysql:// (the chart's data.metadataConnection.protocol), "
            "on an image that has PyMySQL, and restart Airflow's pods",
        )
    states = {it["name"]: it.get("state", {}) for it in pod.get("status", {}).get("containerStatuses", ())}
    started = states.get(container["name"], {}).get("running", {}).get("startedAt")
    if started and changed > started:  # a container keeps the environment that it started with
        return unseen(f"{place} has {scheme[1]}:// now, but changed after the container started", "restart the pod")
    return passed(f"{scheme[1]}:// in {place}")


def _setting(container: Json, name: str, read: Read) -> _Setting | None:
    """A variable's value and where it is set. As in Kubernetes, the last one wins, and `env` beats `envFrom`."""
    for variable in reversed(container.get("env", ())):
        if variable["name"] != name:
            continue
        if "valueFrom" not in variable:
            return _Setting(variable.get("value", ""), "the pod's env")
        kind, reference = _reference(variable["valueFrom"], "KeyRef")
        place = f'the {kind} "{reference["name"]}"'
        if (held := read(kind, reference["name"])) and reference["key"] in held.values:
            return _Setting(held.values[reference["key"]], place, held.changed)
        if not reference.get("optional"):
            raise CannotRunError(unseen(f'{place} is gone, or has no key "{reference["key"]}"', "create it again"))
    for source in reversed(container.get("envFrom", ())):
        kind, reference = _reference(source, "Ref")
        key = name.removeprefix(prefix := source.get("prefix", ""))
        if name.startswith(prefix) and (held := read(kind, reference["name"])) and key in held.values:
            return _Setting(held.values[key], f'the {kind} "{reference["name"]}"', held.changed)
    return None


def _reference(source: Json, suffix: str) -> tuple[str, Json]:
    for kind in ("secret", "configMap"):
        if reference := source.get(kind + suffix):
            return kind.lower(), reference
    raise CannotRunError(unseen("its URI comes from neither a Secret nor a ConfigMap", _BY_HAND))
