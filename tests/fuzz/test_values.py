"""Short texts: templated arguments, test parameters, quantities, tokens, and what the preflight reads."""

import json
import ssl
import tempfile
from datetime import datetime, timedelta, timezone
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote_plus

import jwt
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding
from hypothesis import example, given
from hypothesis import strategies as st

from airflow_provider_omgov import QualityTest, worker_pod
from airflow_provider_omgov.addons.preflight import certificates, generated
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.rows.quality.declarations import checked
from airflow_provider_omgov.jobs.rows.quality.parameters import Parameters
from airflow_provider_omgov.sources.iceberg.errors import Secrets
from airflow_provider_omgov.spec import arguments
from tests.fuzz.support import JSON, NAMES, SECRET, fuzz, garbled, mutated, or_refused, soup

PYTHON = soup(*"[](){},:'\"1-* \0\\", "[1]", "'a'", "None", "²")


@fuzz(40)
@given(st.lists(NAMES.map(str.strip).filter(bool), max_size=3))
def test_a_list_survives_jinja(texts):
    assert arguments.texts("only", str(texts)) == tuple(texts)


@fuzz(120)
@given(PYTHON)
@example("{[1]}")
@example("[" + "-" * 10_000 + "1]")
def test_any_rendered_text_is_refused_or_has_its_type(text):
    with or_refused():
        assert all(isinstance(it, str) for it in arguments.texts("only", text))
    with or_refused():
        assert isinstance(arguments.mapping("columns", text), dict)
    with or_refused():
        index, count = arguments.index_and_count("shard", text)
        assert 0 <= index < count


@fuzz(40)
@given(st.lists(NAMES | st.integers() | st.none(), min_size=1, max_size=3))
def test_allowed_values_come_back_as_text(values):
    stored = checked(QualityTest("t", "columnValuesToBeInSet", "c", {"allowedValues": values})).parameters
    assert Parameters(stored).values("allowedValues") == [it if it is None else str(it) for it in values]


@fuzz(50)
@given(st.datetimes(datetime(1979, 1, 1), datetime(9000, 1, 1)), st.integers(-12, 14), st.sampled_from("T "))
def test_a_moment_is_read_as_python_reads_it(moment, hours, separator):
    moment = moment.replace(microsecond=0, tzinfo=timezone(timedelta(hours=hours)))
    for text in (moment.isoformat(separator), str(int(moment.timestamp()) * 1000)):
        with or_refused():  # some numbers could be dates
            assert Parameters({"min": text}).number("min", "moment") == moment.timestamp() * 1000
    assert Parameters({"min": moment.isoformat(separator)}).number("min", "moment")


@fuzz(120)
@given(PYTHON | garbled("9999-12-31 23:00:00+09:00", soup(*"0129-:TWZ+./e²", "24", most=2)))
@example("9999-12-31 24:00")
def test_any_parameter_is_refused_or_has_its_type(text):
    for kind in ("number", "moment", "time"):
        with or_refused():
            number = Parameters({"min": text}).number("min", kind)
            assert number == number
    with or_refused():
        assert all(isinstance(it, str | None) for it in Parameters({"values": text}).values("values"))


UNITS = {"": 1, "m": Fraction(1, 1000), "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


@fuzz(100)
@given(soup(*"01259.", "２", "-", most=4), st.sampled_from([*UNITS, "GB", "g", "Gi\n", " Gi"]))
@example("２", "Gi")
def test_a_quantity_passes_only_if_kubernetes_takes_it(number, unit):
    is_number = number.replace(".", "", 1).isdigit() and number.isascii()
    amount = Fraction(number) * UNITS[unit] if is_number and unit in UNITS else 0
    for name, fits in (("cpu", 0 < amount <= 256), ("memory", amount >= 2**28)):
        try:
            worker_pod(**{name: number + unit})
        except ConfigurationError:
            assert not fits
        else:
            assert fits


@fuzz(60)
@given(st.sampled_from(["credential", "token", "s3.secret-access-key", "header.Authorization"]), NAMES, NAMES)
@example("credential", '"', "")
def test_a_servers_complaint_loses_the_secrets_that_it_quotes(key, odd, words):
    secret = f"{SECRET}{odd}{SECRET}"
    for quoted in (secret, repr(secret), json.dumps(secret), quote_plus(secret)):
        assert SECRET not in Secrets({key: secret}).scrub(f"{words}{quoted}{words}")


def authority():
    key, name = Ed25519PrivateKey.from_private_bytes(bytes(32)), x509.Name.from_rfc4514_string("CN=ca")
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2999, 1, 1))
    return certificate.sign(key, None).public_bytes(Encoding.PEM).decode()


@fuzz(120)
@given(garbled(authority() * 2, soup(*'AQg/=- \n\r\0#"é', "\\n", "-----BEGIN CERTIFICATE-----", most=2)))
def test_a_ca_file_passes_only_if_openssl_loads_it(text):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(f"{text}\n# {SECRET}\n".encode())
        finding = certificates.of_file(file.name)
        if finding.result == "passed":
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(file.name)
    assert SECRET not in str([finding, certificates.of_text(text + SECRET)])


def agent(token):
    connection = {"securityConfig": {"jwtToken": token}}
    return {
        "name": "a",
        "service": {"name": "s"},
        "pipelineType": "metadata",
        "openMetadataServerConnection": connection,
    }


TOKENS = JSON.map(lambda end: jwt.api_jws.encode(json.dumps({"exp": end}).encode(), None, "none") + SECRET)


@fuzz(100)
@given(
    (mutated(agent(SECRET)) | TOKENS.map(agent)).map(json.dumps)
    | garbled(json.dumps(agent(f"fernet:{SECRET}")), soup(*'{}[]",\\', most=2))
)
@example(json.dumps(agent(jwt.encode({"exp": 10**30}, None, "none"))))
def test_any_generated_config_gets_a_finding_without_its_token(text):
    catalog = SimpleNamespace(user_of=lambda token: "bot")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.json").write_text(text)
        [finding] = generated.check(catalog, Path(folder), asked=True, fernet_key=lambda: "not a key", least_days=1)
    assert SECRET not in str(finding)
