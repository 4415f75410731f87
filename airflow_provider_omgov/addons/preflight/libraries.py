"""Libraries that break Airflow 3.1, and that pip upgrades for SDK 2.0 unless our constraints stop it.

The package's metadata cannot rule them out: a requirement cannot depend on Airflow's version, and 3.3 takes them.
"""

from collections.abc import Iterator
from importlib.metadata import version

from airflow_provider_omgov.addons.preflight.checklist import Finding, failed, passed
from airflow_provider_omgov.common.versions import release

_CONSTRAINTS = "install the provider again with -c constraints/airflow-3.1.txt, and restart Airflow"


def check(jwt_issuer: str | None) -> Iterator[Finding]:
    airflow, pyjwt, cryptography = map(version, ("apache-airflow", "PyJWT", "cryptography"))
    clashes = []
    if release(airflow) < (3, 1, 7) and release(pyjwt) >= (2, 11) and not jwt_issuer:
        found = f"Airflow {airflow} signs logins with an empty issuer, which PyJWT {pyjwt} refuses"
        clashes.append(failed(found, f"set [api_auth] jwt_issuer, or {_CONSTRAINTS}").about("PyJWT"))
    if release(airflow) < (3, 2) and release(cryptography) >= (51,):
        found = f"with cryptography {cryptography}, Airflow {airflow} takes encrypted connections for missing"
        clashes.append(failed(found, f'install "cryptography<51", or {_CONSTRAINTS}').about("cryptography"))
    yield from clashes or [passed(f"Airflow {airflow} has PyJWT {pyjwt} and cryptography {cryptography}")]
