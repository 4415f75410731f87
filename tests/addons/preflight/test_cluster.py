"""The way to the Kubernetes API, with scripted replies. make test-kubernetes reads a real one."""

import base64
import ssl

import jwt
import pytest
import trustme
import yaml

from tests.addons.preflight.objects import FROM_SECRET, event, pod
from tests.addons.preflight.support import preflight
from tests.support.proxy import Proxy, Reply

TOKEN = jwt.encode({"kubernetes.io": {"pod": {"uid": "uid-p"}}}, "k" * 32)
PROCESSOR = pod("processor", labels={"component": "dag-processor"}, container={"env": [FROM_SECRET]})
ROOT = "/namespaces/airflow"


def page(*items, more=None):
    return Reply.of(200, {"items": items, "metadata": {"continue": more}})


@pytest.fixture
def api(account, monkeypatch, closed_port):
    """As a pod finds it."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    account.mkdir()
    authority.cert_pem.write_to_path(account / "ca.crt")
    (account / "token").write_text(TOKEN)
    (account / "namespace").write_text("airflow")
    with Proxy(f"http://127.0.0.1:{closed_port}", tls=context) as api:
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", api.url.rpartition(":")[2])
        yield api


def test_in_a_pod_it_reads_every_page_with_the_pods_token(api, log):
    uri = base64.b64encode(b"mysql://airflow:hunter2@mysql/airflow").decode()
    api.on("GET", f"{ROOT}/pods", page(PROCESSOR, more="next"))
    api.on("GET", f"{ROOT}/pods", page(pod(state={"waiting": {"reason": "ContainerCreating"}})))
    api.on("GET", f"{ROOT}/events", page(event(1)))
    api.on("GET", f"{ROOT}/secrets/airflow-metadata", Reply.of(200, {"data": {"connection": uri}}))
    outcome = preflight(only="kubernetes", secrets=["conns"])
    assert list(outcome.failures) == [
        "kubernetes.db_driver:processor",
        "kubernetes.secret_mounts:p",
        "kubernetes.secret_mounts:secret/conns",
    ]
    assert outcome.results["kubernetes.oom_kills"] == outcome.results["kubernetes.restarts"] == "passed"
    assert "continue=next" in api.requests[1].target
    sent = {value for it in api.requests for name, value in it.headers.items() if name.lower() == "authorization"}
    assert {value.split()[1] for value in sent} == {TOKEN}
    assert api.writes == []
    assert "hunter2" not in log() + str(outcome)


@pytest.mark.parametrize(
    ("reply", "said"), [(Reply(403), "preflight-rbac.yaml"), (Reply(401), "401"), (page(), "no pod was found")]
)
def test_in_a_pod_a_check_that_cannot_see_fails_the_task(api, reply, said):
    api.on("GET", f"{ROOT}/pods", reply)
    outcome = preflight(skip=["libraries", "openmetadata"])
    assert set(outcome.results.values()) == {"not run"}
    assert len(outcome.failures) == 4
    assert all(said in reason for reason in outcome.failures.values())


def test_a_denied_secret_costs_only_its_own_check(api):
    api.on("GET", f"{ROOT}/pods", page(PROCESSOR), times=2)
    api.on("GET", f"{ROOT}/events", page(), times=2)
    api.on("GET", "/secrets/", Reply(403))
    (reason,) = preflight(only="kubernetes").failures.values()
    assert reason.startswith("not run")
    assert 'resourceName "airflow-metadata"' in reason
    assert preflight(only="kubernetes", skip="kubernetes.db_driver").green


def test_a_kubeconfig_brings_its_namespace(api, account, tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST")
    config = {
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": api.url, "certificate-authority": str(account / "ca.crt")}}],
        "users": [{"name": "u", "user": {"token": "hunter2"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u", "namespace": "data"}}],
    }
    (file := tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    api.on("GET", "/pods", page(pod()), times=2)
    assert preflight(only="kubernetes.restarts", kubeconfig=str(file)).green
    assert preflight(only="kubernetes.restarts", kubeconfig=str(file), namespace="other").green
    assert [request.path for request in api.requests] == ["/namespaces/data/pods", "/namespaces/other/pods"]

    file.write_text("users: [token: hunter2: {")
    outcome = preflight(only="kubernetes.restarts", kubeconfig=str(file))
    assert "cannot be used" in outcome.error
    assert "hunter2" not in str(outcome)


@pytest.mark.parametrize("asking", [{"namespace": "airflow"}, {"secrets": ["ca"]}, {"kubeconfig": "missing.yaml"}])
def test_outside_kubernetes_an_argument_for_it_fails_the_task(asking):
    assert len(preflight(skip="openmetadata", **asking).failures) == 4
