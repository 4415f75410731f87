"""Pods that were killed for memory, keep restarting, or lack a Secret. Only names, counts and times are shown."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta, timezone
from pathlib import Path

from dateutil.parser import isoparse

from airflow_provider_omgov.addons.preflight.checklist import Finding, failed, passed, unseen
from airflow_provider_omgov.addons.preflight.cluster import Cluster, Json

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
        last, count = _state(status, "terminated", "lastState"), status.get("restartCount", 0)
        looping = _state(status, "waiting").get("reason") == "CrashLoopBackOff"
        finished = _state(status, "terminated").get("exitCode") == 0 and not _restarts_always(pod, status["name"])
        lately = bool(last) and _time(last.get("startedAt")) >= since
        if looping or (count >= MANY_RESTARTS and lately and not finished):
            facts = ["in CrashLoopBackOff"] * looping + [
                f"restarts: {count}",
                f"last exit code: {last.get('exitCode')}",
            ]
            name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
            yield (
                f"container {status['name']} keeps restarting ({', '.join(facts)})",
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
