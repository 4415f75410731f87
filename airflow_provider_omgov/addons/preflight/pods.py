"""The checks of pods: OOM kills, restarts, Secrets and the database driver. They show only names, counts and times."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta, timezone
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dateutil.parser import isoparse

from airflow_provider_omgov.addons.preflight.checklist import CannotRunError, Finding, failed, passed, unseen
from airflow_provider_omgov.addons.preflight.cluster import Cluster, ConfigData, Json

MANY_RESTARTS = 3
_MOUNT_RETRY = timedelta(minutes=10)  # a kubelet repeats a failed mount, and its event, more often than this
_NAME = r"([\w.-]+)"
_LACKS = {
    rf'secrets? "{_NAME}" not found': 'the Secret "{0}" does not exist',
    rf"couldn't find key {_NAME} in Secret [\w.-]+/{_NAME}": 'the Secret "{1}" has no key "{0}"',
    rf'volume "{_NAME}" ?: references non-existent secret key: {_NAME}': 'the Secret of volume "{0}" has no key "{1}"',
}

Trouble = tuple[str, str]
"""What was found, and its fix."""
_COMPONENT = "dag-processor"
_LABELS = ("component", "app.kubernetes.io/component")
_VARIABLES = ("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "AIRFLOW__CORE__SQL_ALCHEMY_CONN")
_BY_HAND = "see that its URI starts with mysql+pymysql:// or postgresql, and name this check in skip"

Read = Callable[[str, str], ConfigData | None]
"""From a kind, `secret` or `configmap`, and a name, to what that holds."""


def check_oom_kills(cluster: Cluster, hours: int) -> Iterator[Finding]:
    since = datetime.now(timezone.utc) - timedelta(hours=hours)
    return _each(cluster, lambda pod: oom_kills(pod, since), f"was killed for memory in the last {hours} h")


def check_restarts(cluster: Cluster, hours: int) -> Iterator[Finding]:
    since = datetime.now(timezone.utc) - timedelta(hours=hours)
    return _each(cluster, lambda pod: restarts(pod, since), "keeps restarting")


def check_secrets(cluster: Cluster, wanted: Sequence[str]) -> Iterator[Finding]:
    """Find missing Secrets from what kubelets report, which takes no right to read a Secret."""
    events = cluster.failed_mounts() if cluster.pods else []
    yield from _each(cluster, lambda pod: missing_secrets(pod, events), "reports a missing Secret")
    if wanted:
        pod = cluster.own_pod
        yield from (has_secret(pod, name).about(f"secret/{name}") for name in wanted)


def _each(cluster: Cluster, judge: Callable[[Json], Iterator[Trouble]], trouble: str) -> Iterator[Finding]:
    troubled = {pod["metadata"]["name"]: found for pod in cluster.pods if (found := dict(judge(pod)))}
    for name, found in troubled.items():
        yield failed("; ".join(found), "; ".join(dict.fromkeys(found.values()))).about(name)
    if not troubled:
        yield passed(f"none of {len(cluster.pods)} pods in {cluster.namespace} {trouble}")


def oom_kills(pod: Json, since: datetime) -> Iterator[Trouble]:
    is_task = "task_id" in (pod["metadata"].get("labels") or {})
    where = "with worker_pod(memory=...) or in the pod template" if is_task else "under resources in the chart's values"
    for container, status in _containers(pod):
        ends = (_state(status, "terminated", when) for when in ("state", "lastState"))
        kill = next((end for end in ends if end.get("reason") == "OOMKilled"), None)
        if kill and (at := _time(kill.get("finishedAt"))) >= since:
            limit = container.get("resources", {}).get("limits", {}).get("memory")
            found = f"container {status['name']} was OOM-killed on {at:%Y-%m-%d at %H:%M} UTC"
            if limit:
                yield f"{found} (limit {limit})", f"raise its memory {where}"
            else:
                yield f"{found} (no limit: the node ran out)", f"request the memory that it needs {where}"
    status = pod.get("status", {})
    if status.get("reason") == "Evicted" and re.search(r"resource: memory|MemoryPressure", status.get("message", "")):
        changes = [_time(condition.get("lastTransitionTime")) for condition in status.get("conditions", ())]
        if max(changes, default=_time(status.get("startTime"))) >= since:
            yield "it was evicted because its node ran low on memory", f"request the memory that it needs {where}"


def restarts(pod: Json, since: datetime) -> Iterator[Trouble]:
    """Find the containers that keep restarting. Old pods gather restarts, so the last must be recent too."""
    for _, status in _containers(pod):
        # A kubelet may have removed the container before one that has just ended, and then gives no last state.
        last = _state(status, "terminated") or _state(status, "terminated", "lastState")
        count = status.get("restartCount", 0)
        looping = _state(status, "waiting").get("reason") == "CrashLoopBackOff"
        finished = _state(status, "terminated").get("exitCode") == 0 and not _restarts_always(pod, status["name"])
        lately = bool(last) and _time(last.get("startedAt")) >= since
        if looping or (count >= MANY_RESTARTS and lately and not finished):
            facts = "in CrashLoopBackOff, " * looping + f"restarts: {count}, last exit code: {last.get('exitCode')}"
            name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
            yield (
                f"container {status['name']} keeps restarting ({facts})",
                f"read why with kubectl -n {namespace} logs {name} -c {status['name']} --previous",
            )


def missing_secrets(pod: Json, events: Sequence[Json]) -> Iterator[Trouble]:
    if pod.get("status", {}).get("phase") in ("Succeeded", "Failed"):
        return
    waits = (_state(status, "waiting") for _, status in _containers(pod))
    messages = [wait.get("message", "") for wait in waits if wait.get("reason") == "CreateContainerConfigError"]
    own = (event for event in events if event["involvedObject"].get("uid") == pod["metadata"]["uid"])
    messages += [event.get("message", "") for event in own if _still_holds(event, pod)]
    for message in messages:
        for pattern, found in _LACKS.items():
            if names := re.search(pattern, message):
                fix = f"create it in {pod['metadata']['namespace']}, or correct the name that the pod asks for"
                yield found.format(*names.groups()), fix


def has_secret(pod: Json, name: str) -> Finding:
    """Check that the task's own pod, whose files can be seen, has the Secret."""
    container = pod["spec"]["containers"][0]
    volumes = {volume["name"] for volume in pod["spec"].get("volumes", ()) if name in _secrets_of(volume)}
    for mount in container.get("volumeMounts", ()):
        if mount["name"] in volumes:
            path = Path(mount["mountPath"])
            if path.is_file() or any(not file.name.startswith("..") for file in path.glob("*")):
                return passed(f"mounted at {path}")
            return failed(f"its mount at {path} is empty", "create the Secret; an optional one mounts as nothing")
    references = [source.get("secretRef") for source in container.get("envFrom", ())]
    references += [variable.get("valueFrom", {}).get("secretKeyRef") for variable in container.get("env", ())]
    if used := [reference for reference in references if reference and reference["name"] == name]:
        if all(reference.get("optional") for reference in used):
            return unseen("the pod would start without it", "take optional: true off its reference")
        return passed("its keys are in the environment")
    return failed("this task's pod does not mount it", "add it to the pod template, or to worker_pod(secrets=...)")


def _secrets_of(volume: Json) -> list[str | None]:
    projected = (source.get("secret", {}).get("name") for source in volume.get("projected", {}).get("sources", ()))
    return [volume.get("secret", {}).get("secretName"), *projected]


def _still_holds(event: Json, pod: Json) -> bool:
    """Whether a failed mount is current. Its event lasts an hour, but a later start shows that the Secret came."""
    at = _time(event.get("series", {}).get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime"))
    for condition in pod.get("status", {}).get("conditions", ()):
        if condition["type"] == "PodReadyToStartContainers" and condition["status"] == "True":
            return _is_after(at, [condition.get("lastTransitionTime")])
    states = (_state(status, state) for _, status in _containers(pod) for state in ("running", "terminated"))
    starts = [state["startedAt"] for state in states if state.get("startedAt")]
    return not starts or _is_after(at, starts)


def _is_after(at: datetime, starts: Sequence[str | None]) -> bool:
    return at > min(map(_time, starts)) and at > datetime.now(timezone.utc) - _MOUNT_RETRY


def _restarts_always(pod: Json, name: str) -> bool:
    first = next((it for it in pod["spec"].get("initContainers", ()) if it["name"] == name), None)
    return (first.get("restartPolicy") if first else pod["spec"].get("restartPolicy", "Always")) == "Always"


def _containers(pod: Json) -> Iterator[tuple[Json, Json]]:
    for specs, statuses in (("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")):
        by_name = {container["name"]: container for container in pod["spec"].get(specs, ())}
        yield from ((by_name.get(it["name"], {}), it) for it in pod.get("status", {}).get(statuses, ()))


def _state(status: Json, state: str, when: str = "state") -> Json:
    return status.get(when, {}).get(state) or {}


def _time(text: str | None) -> datetime:
    """Parse a time. A missing one counts as now, as does the epoch, which a container that never started has."""
    return isoparse(text) if text and not text.startswith("1970") else datetime.now(timezone.utc)


class _Setting(NamedTuple):
    value: str
    place: str
    changed: str = ""


def check_driver(cluster: Cluster) -> Iterator[Finding]:
    """Check the database driver of Airflow's dag-processor. Of its URI, only the scheme is ever shown."""
    if not (pods := [pod for pod in cluster.pods if is_dag_processor(pod)]):
        found = f"no live pod in {cluster.namespace} is labelled component={_COMPONENT}"
        yield unseen(found, "set namespace to Airflow's, or name this check in skip")
    read = cache(cluster.stored)
    for pod in pods:
        try:
            finding = judge_driver(pod, read)
        except CannotRunError as error:
            finding = error.finding
        yield finding.about(pod["metadata"]["name"])


def is_dag_processor(pod: Json) -> bool:
    labels = pod["metadata"].get("labels") or {}
    ended = pod.get("status", {}).get("phase") in ("Succeeded", "Failed") or pod["metadata"].get("deletionTimestamp")
    return not ended and _COMPONENT in map(labels.get, _LABELS)


def judge_driver(pod: Json, read: Read) -> Finding:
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
