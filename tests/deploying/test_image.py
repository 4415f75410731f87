"""docker/install.py on what sets the real base images apart from the stand-ins of tests/kubernetes."""

import os
import subprocess
import sys
import venv
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import SimpleNamespace

import pytest

OPENMETADATA = {
    "apache-airflow": "3.1.5",
    "openmetadata-ingestion": "1.12.1.0",
    "apache-airflow-providers-fab": "3.0.3",
}


@pytest.fixture
def script():
    spec = spec_from_file_location("install", Path(__file__).parents[2] / "docker/install.py")
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


@pytest.fixture
def build(script, monkeypatch, tmp_path):
    """What the installer is asked for, where it leaves these complaints."""

    def on(base, *complaints, connectors=""):
        asked, checks = [], iter([set(), set(complaints)])
        monkeypatch.setattr(script, "installed", lambda: base)
        monkeypatch.setattr(script, "install", lambda wanted, preferred: asked.extend(wanted))
        monkeypatch.setattr(script, "broken_requirements", lambda: next(checks))
        monkeypatch.setattr(script.compileall, "compile_dir", lambda *_, **__: None)
        monkeypatch.setattr(script, "sysconfig", SimpleNamespace(get_path=lambda _: tmp_path))
        script.main(connectors)
        return asked

    return on


def test_a_quiet_pip_still_names_what_is_broken(script, tmp_path, monkeypatch):
    (folder := tmp_path / "needy-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: needy\nVersion: 1\nRequires-Dist: pip<1\n")
    venv.create(tmp_path / "venv", with_pip=True, symlinks=True)
    monkeypatch.setattr(script, "PIP", (tmp_path / "venv/bin/python", *script.PIP[1:]))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PIP_QUIET", "1")
    assert script.broken_requirements() == {"needy 1 has requirement pip<1"}


def test_openmetadatas_fab_gives_way_to_one_that_migrates_mysql(build):
    assert [it for it in build(OPENMETADATA) if "providers-fab" in it] == ["apache-airflow-providers-fab==3.4.0"]


def test_airflow_and_the_sdk_are_held_and_all_else_is_only_preferred(script, build):
    assert {"apache-airflow==3.1.5", "openmetadata-ingestion==1.12.5.0"} < set(
        build(OPENMETADATA | {"openmetadata-ingestion": "1.12.5.0"})
    )
    assert "openmetadata-ingestion==2.0.7.0" in build({"apache-airflow": "3.3.2"})
    assert "boto3==1.0" in script.preferred_pins(OPENMETADATA | {"boto3": "1.0"})
    assert "boto3==1.0" not in script.preferred_pins({"apache-airflow": "3.3.2", "boto3": "1.0"})


def test_a_mistyped_connector_or_another_airflow_stops_the_build(build):
    assert "openmetadata-ingestion[mysql,trino]" in build(OPENMETADATA, connectors="mysql, trino")
    with pytest.raises(SystemExit, match="CONNECTORS names trinno"):
        build(OPENMETADATA, connectors="mysql,trinno")
    with pytest.raises(SystemExit, match=r"Airflow 3\.1, 3\.2 or 3\.3"):
        build({"apache-airflow": "3.0.6"})


@pytest.mark.parametrize(("airflow", "sdk"), [("3.2.1", "1.13.0.0"), ("3.2.2", "1.13.3.3"), ("3.3.1", "1.13.6.3")])
def test_each_image_of_openmetadata_1_13_keeps_its_airflow_and_sdk(build, airflow, sdk):
    asked = build({"apache-airflow": airflow, "openmetadata-ingestion": sdk})
    assert [it for it in asked if "==" in it] == [f"apache-airflow=={airflow}", f"openmetadata-ingestion=={sdk}"]


def test_pips_mirror_is_used(script, tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = http://127.0.0.1/file\ncert = /file.pem\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_CERT", "/variable.pem")
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    expected = {"UV_DEFAULT_INDEX": "http://127.0.0.1/file", "SSL_CERT_FILE": "/variable.pem"}
    assert script.uv_settings().items() >= expected.items()


def test_only_tableaus_cap_on_urllib3_may_break(build):
    assert build(OPENMETADATA, "tableauserverclient 0.25 has requirement urllib3~=1.26.8")
    with pytest.raises(SystemExit, match="spacy"):
        build(OPENMETADATA, "spacy 3.7.5 has requirement numpy<2")


def test_airflow_starts_on_pymysql_where_the_base_has_no_mysqlclient(build, tmp_path):
    build(OPENMETADATA | {"mysqlclient": "2.1.1"})
    assert not (tmp_path / "MySQLdb").exists()
    build({"apache-airflow": "3.3.2"})
    code = """from airflow import settings; import sqlalchemy
settings.SQL_ALCHEMY_CONN = "mysql+pymysql://"; settings.configure_adapters(); print("started")
sqlalchemy.create_engine("mysql://")"""
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    ran = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert "started" in ran.stdout, ran.stderr
    assert "start the URI with mysql+pymysql://" in ran.stderr
