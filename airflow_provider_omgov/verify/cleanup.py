"""Removes what a run has made, and finds the runs that were killed before they could."""

import fcntl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.openmetadata.errors import ForbiddenError, ServerError
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.verify.names import DESCRIPTION, RUN_NAME, RunNames, Throwaway

LONGEST_RUN_SECONDS = 30 * 60
ABANDONED_AFTER_SECONDS = 2 * LONGEST_RUN_SECONDS


def require_right_to_delete(http: Http, names: RunNames) -> None:
    """Refuse a token that could make things, but not remove them."""

    def may_delete(kind: str) -> bool:
        access = {it["operation"]: it["access"] for it in http.get(f"/permissions/{kind}")["permissions"]}
        return access.get("Delete") in ("allow", "conditionalDeny")

    kinds = {it.kind for it in (names.classification, *names.contents())} - {"user"}  # only an admin makes those
    if refused := sorted(it for it in kinds if not may_delete(it)):
        raise ConfigurationError(
            f"The user of {http.endpoint.connection} may not delete a {listed(refused, 3)}, and so could not clean "
            "up; give --admin-conn-id. Nothing was written."
        )


def remove(http: Http, names: RunNames) -> None:
    """Hard-delete all of a run, and see that it is gone. If not, its classification stays for a later run to find."""
    _remove_all(http, names.contents())
    _remove_all(http, [names.classification])
    with suppress(OSError):
        _lock_file(names).unlink()


def _remove_all(http: Http, entities: list[Throwaway]) -> None:
    refusals = []
    for entity in entities:
        try:
            if found := http.find(entity.path, include="all"):
                http.delete(f"{entity.route}/{found['id']}", hardDelete="true", recursive="true")
        except (ServerError, ForbiddenError) as error:
            refusals.append(str(error))
    if left := [f"the {it.kind} {it.fqn}" for it in entities if http.find(it.path, include="all")]:
        raise OmgovError(" ".join([f"OpenMetadata still has {listed(left, 3)}.", *refusals[:1]]))


def other_runs(http: Http, own: RunNames) -> Iterator[tuple[RunNames, bool]]:
    """Yield each other run that has something on the server, and whether it has surely ended."""
    started = {
        it["name"]: it["updatedAt"] / 1000
        for it in http.pages(own.classification.route)
        if RUN_NAME.fullmatch(it["name"]) and DESCRIPTION in it["description"]
    }
    now = started.pop(own.run, 0)  # by the server's clock, as this machine's may be wrong
    for run, start in started.items():
        yield (names := RunNames(run)), now - start > ABANDONED_AFTER_SECONDS or _has_ended_here(names)


@contextmanager
def running(names: RunNames) -> Iterator[None]:
    """Show other runs on this machine that this one is alive. The lock ends with the process, however that ends."""
    with _lock_file(names).open("x") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _has_ended_here(names: RunNames) -> bool:
    try:
        with _lock_file(names).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:  # it is alive, or on another machine
        return False
    return True


def _lock_file(names: RunNames) -> Path:
    return Path(tempfile.gettempdir(), f"{names.run}.lock")
