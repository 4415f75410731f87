import pytest

from airflow_provider_omgov.addons.preflight import libraries
from tests.addons.preflight.support import preflight


@pytest.mark.parametrize(
    ("airflow", "pyjwt", "cryptography", "issuer", "named"),
    [
        ("3.1.5", "2.15.1", "51.0.1", "", ["PyJWT", "cryptography"]),
        ("3.1.5", "2.10.1", "45.0.7", "", []),
        ("3.1.6", "2.11.0", "50.0.0", "", ["PyJWT"]),
        ("3.1.5", "2.15.1", "50.0.0", "airflow", []),
        ("3.1.7", "2.15.1", "51.0.0", "", ["cryptography"]),
        ("3.3.2", "2.15.1", "51.0.1", "", []),
    ],
)
def test_a_library_that_breaks_airflow_is_named(monkeypatch, airflow, pyjwt, cryptography, issuer, named):
    installed = {"apache-airflow": airflow, "PyJWT": pyjwt, "cryptography": cryptography}
    monkeypatch.setattr(libraries, "version", installed.get)
    monkeypatch.setenv("AIRFLOW__API_AUTH__JWT_ISSUER", issuer)
    outcome = preflight(only="libraries")
    assert (list(outcome.failures), outcome.green) == ([f"libraries:{name}" for name in named], not named)
    assert all("-c constraints/airflow-3.1.txt" in reason for reason in outcome.failures.values())
