"""The services that a deny rule can name, so that their new assets are hidden before anything tags them."""

from collections.abc import Iterable, Iterator, Sequence, Set

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.openmetadata import releases
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.spec.names import taken_for_code
from airflow_provider_omgov.spec.selector import Selector


def services_to_name(server: Server, selectors: Iterable[Selector], covered: Set[str]) -> list[str]:
    """The services of which a selector leaves nothing out, and the covered ones, if a condition can name them."""
    existing = covered & {*server.assets.service_names()} if covered else ()
    return sorted(name for name in {*_whole_services(server, selectors), *existing} if not taken_for_code(name))


def unnamed_services(server: Server, selectors: Iterable[Selector]) -> Iterator[Change]:
    """A finding for each whole service whose name the server would refuse in a condition."""
    for name in _whole_services(server, selectors):
        if word := taken_for_code(name):
            detail = f'only its tagged assets are hidden, as a policy cannot name a service with "{word}" in its name'
            yield Change(name, "skipped", detail, "service")


def by_name(verb: str, services: Iterable[str]) -> str:
    """For a plan, as in `hides lake by name`."""
    return f"{verb} {listed(sorted(services))} by name"


def _whole_services(server: Server, selectors: Iterable[Selector]) -> Sequence[str]:
    """Only those that exist, since the server checks the names in a condition."""
    whole = [it for it in selectors if not it.exclude and it.selects_all_of(it.services[:1], ())]
    if not (whole and server.http.has(releases.SERVICE_CONDITIONS)):
        return []
    return sorted({name for name in server.assets.service_names() if any(it.has_service(name) for it in whole)})
