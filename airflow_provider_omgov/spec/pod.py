"""What a task asks of its pod under the KubernetesExecutor."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError

_LEAST_MEMORY = 256 * 2**20  # Airflow's own two processes take about this much
_SECRET_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


def worker_pod(
    *,
    image: str | None = None,
    cpu: float | str | None = None,
    memory: str | None = None,
    secrets: str | Sequence[str] | Mapping[str, str | None] = (),
) -> dict[str, Any]:
    """A task's `executor_config`. What is left out comes from the pod template. Other executors ignore all of it.

    :param image: Another image than the template's, such as one with more connectors.
    :param cpu: Requested and limited alike, such as `2` or `"500m"`. One core if only `memory` is given.
    :param memory: Requested and limited alike, such as `"2Gi"`. 1 GiB if only `cpu` is given.
    :param secrets: Secrets whose keys become environment variables. In a dict, a folder mounts the Secret's keys as
        files there instead: `{"connections": None, "kafka-ca": "/etc/kafka"}`.
    """
    from kubernetes.client import models as k8s

    if image is not None and not (isinstance(image, str) and re.fullmatch(r"[\w.:/@-]+", image, re.ASCII)):
        raise ConfigurationError(
            f"image must be a name such as registry/airflow:1 (it is not templated), not {image!r}."
        )
    container, volumes = k8s.V1Container(name="base", image=image, env_from=[], volume_mounts=[]), []
    for name, folder in _folders(secrets).items():
        if folder:
            volume = k8s.V1Volume(name=f"secret-{digest(name)}", secret=k8s.V1SecretVolumeSource(secret_name=name))
            volumes.append(volume)
            container.volume_mounts.append(k8s.V1VolumeMount(name=volume.name, mount_path=folder, read_only=True))
        else:
            container.env_from.append(k8s.V1EnvFromSource(secret_ref=k8s.V1SecretEnvSource(name=name)))
    if cpu is not None or memory is not None:  # Airflow replaces the template's resources whole, so both are set
        amounts = _amounts(1 if cpu is None else cpu, "1Gi" if memory is None else memory)
        container.resources = k8s.V1ResourceRequirements(requests=amounts, limits=dict(amounts))
    return {"pod_override": k8s.V1Pod(spec=k8s.V1PodSpec(containers=[container], volumes=volumes))}


def _amounts(cpu: object, memory: object) -> dict[str, str]:
    if not 0 < _quantity(cpu) <= 256:
        raise ConfigurationError(f'cpu must be a number of cores, such as 2 or "500m", not {cpu!r}.')
    if _quantity(memory) < _LEAST_MEMORY:
        raise ConfigurationError(f'memory must be "256Mi" or more, with a unit such as Mi or Gi, not {memory!r}.')
    return {"cpu": str(cpu), "memory": str(memory)}


def _quantity(amount: object) -> float:
    """Parse a Kubernetes quantity, or return zero for what Kubernetes would refuse."""
    from kubernetes.utils import parse_quantity

    written = re.fullmatch(r"(\d+\.?\d*|\.\d+)([mkMGT]|[KMGT]i)?", str(amount), re.ASCII)
    return float(parse_quantity(written[0])) if written else 0


def _folders(secrets: str | Sequence[str] | Mapping[str, str | None]) -> dict[str, str | None]:
    names = [secrets] if isinstance(secrets, str) else secrets
    folders = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names)
    for name, folder in folders.items():
        if not isinstance(name, str) or not _SECRET_NAME.fullmatch(name):
            raise ConfigurationError("secrets takes the names of Secrets: lower-case letters, digits, - and dots.")
        if folder is not None and not (isinstance(folder, str) and folder.startswith("/")):
            raise ConfigurationError(f'The Secret "{name}" needs an absolute folder to be mounted in, or None.')
        if folder and list(folders.values()).count(folder) > 1:
            raise ConfigurationError(f"Two Secrets cannot both be mounted in {folder}.")
    return folders
