"""`worker_pod`, as the KubernetesExecutor merges it into our template, and the limits that a task finds in its pod."""

from pathlib import Path

import duckdb
import pytest
from airflow.providers.cncf.kubernetes.pod_generator import PodGenerator
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_omgov import worker_pod
from airflow_provider_omgov.common.capacity import Capacity, capacity
from airflow_provider_omgov.common.errors import ConfigurationError

TEMPLATE = Path(__file__).parents[2] / "docker/pod-template.yaml"
GIB = 2**30


def merged(**arguments):
    override = PodGenerator.from_obj(worker_pod(**arguments))
    return PodGenerator.reconcile_pods(PodGenerator.deserialize_model_file(str(TEMPLATE)), override).spec


def test_no_argument_leaves_the_template():
    spec, template = merged(), PodGenerator.deserialize_model_file(str(TEMPLATE)).spec
    assert (spec.containers, spec.volumes) == (template.containers, template.volumes)


def test_all_arguments_add_to_the_template():
    spec = merged(image="registry.test:5000/a:1", cpu=0.5, memory="2Gi", secrets={"more": None, "a.ca": "/etc/kafka"})
    [container] = spec.containers
    assert container.image == "registry.test:5000/a:1"
    assert container.resources.limits == container.resources.requests == {"cpu": "0.5", "memory": "2Gi"}
    assert [it.secret_ref.name for it in container.env_from] == ["omgov-connections", "more"]
    volumes = {it.name: it for it in spec.volumes}
    mounts = {it.mount_path: volumes[it.name] for it in container.volume_mounts}
    assert mounts["/etc/kafka"].secret.secret_name == "a.ca"
    assert "." not in mounts["/etc/kafka"].name  # a Secret's name may have one, a volume's may not
    assert mounts["/opt/airflow/logs"].persistent_volume_claim


def test_one_limit_never_lifts_the_other():
    assert merged(memory="4Gi").containers[0].resources.limits == {"cpu": "1", "memory": "4Gi"}
    assert merged(cpu="250m").containers[0].resources.limits == {"cpu": "250m", "memory": "1Gi"}


@pytest.mark.parametrize(
    "wrong",
    [
        *({"memory": memory} for memory in (2, "512", "512m", "2GB", "2 Gi", "2gi", "-1Gi")),
        *({"cpu": cpu} for cpu in (0, -1, "500M", "two", True, float("nan"))),
        *({"image": image} for image in ("", "{{ params.image }}")),
        *({"secrets": secrets} for secrets in (["DB_PASSWORD"], {"ca": "certs"}, {"a": "/x", "b": "/x"})),
    ],
    ids=str,
)
def test_what_kubernetes_would_refuse_or_misread_fails_at_parsing(wrong):
    with pytest.raises(ConfigurationError, match=f"(?i){next(iter(wrong))[:6]}"):
        worker_pod(**wrong)


V1 = ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us", "memory/memory.limit_in_bytes")
V2 = ("cpu.max", "memory.max")


@pytest.mark.parametrize(
    ("names", "texts", "expected"),
    [
        (V2, ("400000 100000", 8 * GIB), Capacity(4, 8 * GIB)),
        (V2, ("25000 100000", "max"), Capacity(0.25, GIB)),
        (V2, ("max 100000", GIB // 2), Capacity(2, GIB // 2)),
        (V1, (150000, 100000, 2 * GIB), Capacity(1.5, 2 * GIB)),
        (V1, (-1, 100000, 9223372036854771712), Capacity(2, GIB)),
        ((), (), Capacity(2, GIB)),
    ],
)
def test_capacity_is_the_pods_and_never_the_nodes(tmp_path, monkeypatch, names, texts, expected):
    monkeypatch.setattr("os.cpu_count", lambda: 96)
    for name, text in zip(names, texts, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert capacity(tmp_path) == expected


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(0.01, 128), st.integers(GIB // 4, 512 * GIB))
def test_any_pod_gets_settings_that_duckdb_takes_and_that_fit(cores, memory):
    pod = Capacity(cores, memory)
    config = {"memory_limit": f"{pod.scanning_memory}B", "threads": pod.scanning_threads}
    assert duckdb.connect(config=config).sql("SELECT current_setting('threads')").fetchall()[0][0] < cores + 1
    assert pod.scanning_memory < memory / 2
    assert 2 <= pod.waiting_threads <= pod.editing_threads <= 16
