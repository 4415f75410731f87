import base64
import ssl
from datetime import datetime, timezone

import pytest
import trustme

from airflow_provider_omgov.addons.preflight import certificates
from tests.addons.preflight.support import preflight
from tests.support.tasks import connect

AUTHORITY = trustme.CA()
PEM, KEY = AUTHORITY.cert_pem.bytes(), AUTHORITY.private_key_pem.bytes()
FLAT = PEM.replace(b"\n", b" ")
ENDED = AUTHORITY.issue_cert("old", not_after=datetime(2020, 1, 1, tzinfo=timezone.utc)).cert_chain_pems[0].bytes()


@pytest.fixture
def judge(tmp_path):
    def of(content):
        (tmp_path / "ca.pem").write_bytes(content)
        return certificates.of_file(str(tmp_path / "ca.pem"))

    return of


GOOD = {
    "clean": PEM,
    "crlf": PEM.replace(b"\n", b"\r\n"),
    "bom": b"\xef\xbb\xbf" + PEM,
    "no last line break": PEM.strip(),
    "trailing spaces": PEM.replace(b"\n", b" \n"),
    "comments": "# 사내 CA\n".encode() + PEM,
    "one has ended": ENDED + PEM,
}
BAD = {
    "became spaces": FLAT,
    "line breaks became spaces": PEM + FLAT,
    "spaces": PEM.replace(b"\n", b" ", PEM.count(b"\n") - 1),
    r"written out as \n": PEM.replace(b"\n", rb"\n"),
    "are gone": PEM.replace(b"\n", b""),
    "base64": base64.b64encode(PEM),
    "DER": ssl.PEM_cert_to_DER_cert(PEM.decode()),
    "UTF-16": PEM.decode().encode("utf-16"),
    "indented": b"".join(b"  " + line for line in PEM.splitlines(keepends=True)),
    "lines are indented": PEM + b"  " + PEM.replace(b"\n", b"\n  "),
    "cut short": PEM[:200],
    "cut short or damaged": PEM + PEM[:200],
    "private key": KEY,
    "empty": b"\n",
    "no PEM": b"<html>",
    "to 2020-01-01": ENDED,
}


@pytest.mark.parametrize("form", GOOD)
def test_what_clients_can_load_passes(judge, form):
    assert judge(GOOD[form]).result == "passed"
    assert certificates.of_text(GOOD[form].decode()).result == "passed"


@pytest.mark.parametrize("cause", BAD)
def test_what_they_cannot_is_explained(judge, cause):
    finding = judge(BAD[cause])
    assert finding.result == "failed"
    assert cause in finding.found
    assert finding.fix


@pytest.mark.parametrize(
    ("contents", "result"),
    [([PEM], "passed"), ([ENDED, PEM], "passed"), ([ENDED], "failed"), ([PEM, FLAT], "failed"), ([b""], "failed")],
    ids=["good", "one ended", "all ended", "one flat", "empty"],
)
def test_a_hashed_folder_is_judged_by_its_files(tmp_path, contents, result):
    for index, content in enumerate(contents):
        (tmp_path / f"0a1b2c3d.{index}").write_bytes(content)
    assert certificates.of_file(str(tmp_path)).result == result


def test_a_short_key_in_base64_is_no_path_to_show():
    assert not certificates.is_path(base64.b64encode(KEY).decode()[:160])


def test_files_come_from_the_argument_and_from_connections(tmp_path, monkeypatch, log):
    (good := tmp_path / "good.pem").write_bytes(PEM)
    (flat := tmp_path / "flat.pem").write_bytes(FLAT)
    connect(monkeypatch, "openmetadata_default", conn_type="omgov", extra={"verify": str(good)})
    connect(monkeypatch, "lake", conn_type="omgov_iceberg", extra={"ssl": {"cabundle": str(flat)}})
    connect(
        monkeypatch, "kafka", conn_type="kafka", extra={"ssl.ca.location": KEY.decode(), "ssl.ca.pem": FLAT.decode()}
    )
    connect(monkeypatch, "minio", conn_type="aws", extra={"verify": "False"})
    files = [str(tmp_path / "missing.pem"), str(tmp_path)]
    outcome = preflight(only="ca_file", connections=["lake", "kafka", "minio"], ca_files=files)
    assert outcome.results[f"ca_file:{good}"] == "passed"
    subjects = (*files, flat, "kafka/ssl.ca.location", "kafka/ssl.ca.pem")
    assert set(outcome.failures) == {f"ca_file:{subject}" for subject in subjects}
    assert KEY.decode().splitlines()[1] not in log() + str(outcome)
