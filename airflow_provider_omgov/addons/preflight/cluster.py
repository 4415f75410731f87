"""Reads one namespace through the Kubernetes API. Objects stay JSON: the client's models log what they parse."""

import base64
import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import jwt

from airflow_provider_omgov.addons.preflight.checklist import CannotRunError, absent, unseen
from airflow_provider_omgov.spec.addons import PreflightSpec

Json = dict[str, Any]

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
PAGE_SIZE = 250
_TIMEOUTS = (5, 30)


@dataclass(frozen=True)
class ConfigData:
    """What a Secret or a ConfigMap holds."""

    values: dict[str, str] = field(repr=False)
    changed: str = ""
    """When its data was last written. The API's times are all in UTC and of one form, so they compare as text."""


@dataclass
class Cluster:
    spec: PreflightSpec

    @cached_property
    def namespace(self) -> str:
        name = self.spec.namespace or self._session[1]
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
            raise _cannot(f'"{name}" is not a name that a namespace can have', "correct namespace")
        return name

    @property
    def pods(self) -> list[Json]:
        if isinstance(self._pods, CannotRunError):
            raise self._pods
        return self._pods

    @property
    def own_pod(self) -> Json:
        """The task's pod, found by the service account's token: a pod's host name need not be its name."""
        pods = self.pods if not self.spec.pod_selector else self._list("pods", self._session[0].list_namespaced_pod)
        token = ACCOUNT / "token"
        claims = jwt.decode(token.read_text(), options={"verify_signature": False}) if token.exists() else {}
        uid = claims.get("kubernetes.io", {}).get("pod", {}).get("uid")
        if pod := next((pod for pod in pods if pod["metadata"]["uid"] == uid), None):
            return pod
        raise _cannot(f"this task is not in a pod of {self.namespace}", "run it there, or leave secrets empty")

    def failed_mounts(self) -> list[Json]:
        return list(self._list("events", self._session[0].list_namespaced_event, field_selector="reason=FailedMount"))

    def stored(self, kind: str, name: str) -> ConfigData | None:
        """Read a `secret` or a `configmap`, or return None if there is no such thing."""
        api = self._session[0]
        read = api.read_namespaced_secret if kind == "secret" else api.read_namespaced_config_map
        fix = f'let the Role of docker/preflight-rbac.yaml get {kind}s with the resourceName "{name}"'
        if (found := self._call(f'get the {kind} "{name}"', fix, read, name=name)) is None:
            return None
        data = found.get("data") or {}
        if kind == "secret":
            data = {key: base64.b64decode(value).decode(errors="replace") for key, value in data.items()}
        writers = found.get("metadata", {}).get("managedFields", ())
        times = (it.get("time", "") for it in writers if {"f:data", "f:stringData"} & it.get("fieldsV1", {}).keys())
        return ConfigData(data, max(times, default=""))

    @cached_property
    def _pods(self) -> list[Json] | CannotRunError:
        try:
            pods = list(self._list("pods", self._session[0].list_namespaced_pod, label_selector=self.spec.pod_selector))
        except CannotRunError as error:
            return error
        return pods or _cannot(f"no pod was found in {self.namespace}", "check namespace and pod_selector")

    def _list(self, kind: str, read: Callable[..., Any], **query: str | None) -> Iterator[Json]:
        fix = f"kubectl -n {self.namespace} apply -f docker/preflight-rbac.yaml, with the workers' ServiceAccount in it"
        after = None
        while True:
            page = self._call(f"list {kind}", fix, read, limit=PAGE_SIZE, _continue=after, **query)
            if page is None:
                raise _cannot("the server is not a Kubernetes API", "check the kubeconfig's server")
            yield from page["items"] or ()
            if not (after := page["metadata"].get("continue")):
                return

    def _call(self, doing: str, grant: str, read: Callable[..., Any], **query: Any) -> Json | None:
        """Make one request, and return its JSON or None for a 404. The server's own words are never shown."""
        from kubernetes.client import ApiException
        from urllib3.exceptions import HTTPError

        try:
            reply = read(namespace=self.namespace, _preload_content=False, _request_timeout=_TIMEOUTS, **query)
            return json.loads(reply.data)
        except ApiException as error:
            if error.status == 404:
                return None
            known = {
                400: (f"Kubernetes refuses the request to {doing} (400)", "check pod_selector"),
                401: ("Kubernetes does not accept the credentials (401)", "renew the kubeconfig or the pod's token"),
                403: (f"Kubernetes does not let this account {doing} in {self.namespace} (403)", grant),
            }
            if error.status in known:
                raise _cannot(*known[error.status]) from None
            cause = f"status {error.status}" if error.status else "TLS failed"
        except (HTTPError, OSError, ValueError) as error:
            cause = type(getattr(error, "reason", None) or error).__name__
        why = f"the Kubernetes API did not {doing} ({cause})"
        raise CannotRunError(unseen(why, "check that the worker can reach and trust it", transient=True))

    @cached_property
    def _session(self) -> tuple[Any, str]:
        """The API, and the namespace that comes with the credentials."""
        if not self.spec.kubeconfig and not os.environ.get("KUBERNETES_SERVICE_HOST"):
            expects_a_cluster = bool(self.spec.namespace or self.spec.pod_selector or self.spec.secrets)
            fix = "run the task in a pod, or name a kubeconfig"
            raise CannotRunError(absent("this task does not run in Kubernetes", fix, asked=expects_a_cluster))
        from kubernetes import client

        settings = client.Configuration()
        namespace = _load_file(self.spec.kubeconfig, settings) if self.spec.kubeconfig else _load_account(settings)
        settings.retries = 1
        return client.CoreV1Api(client.ApiClient(settings)), namespace


def _load_account(settings: Any) -> str:
    from kubernetes.config.incluster_config import ConfigException, InClusterConfigLoader

    try:
        InClusterConfigLoader(str(ACCOUNT / "token"), str(ACCOUNT / "ca.crt")).load_and_set(settings)
        return (ACCOUNT / "namespace").read_text().strip()
    except (ConfigException, OSError):
        fix = "set automountServiceAccountToken to true for the workers"
        raise _cannot("this pod has no service account token", fix) from None


def _load_file(path: str, settings: Any) -> str:
    from kubernetes import config

    if "\n" in path or len(path) > 255:
        raise _cannot("kubeconfig is text where a file's path belongs", "mount the file, and give its path")
    try:
        config.load_kube_config(path, client_configuration=settings, persist_config=False)
        context = config.list_kube_config_contexts(path)[1]["context"]
    except Exception as error:  # a parser's message quotes the file, and with it the credentials
        is_there = Path(path).expanduser().exists()
        why = f"cannot be used ({type(error).__name__})" if is_there else "is not on this worker"
        raise _cannot(f"the kubeconfig {path} {why}", "name one that kubectl can use there") from None
    own = ACCOUNT / "namespace"
    return context.get("namespace") or (own.read_text().strip() if own.exists() else "default")


def _cannot(why: str, fix: str) -> CannotRunError:
    return CannotRunError(unseen(why, fix))
