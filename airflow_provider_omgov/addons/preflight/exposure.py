"""Assets that a restriction selects and has not tagged yet. Tags are not inherited, so each new one starts out so."""

from collections.abc import Iterator, Mapping, Sequence

from airflow_provider_omgov.addons.preflight.checklist import Finding, absent, failed, passed
from airflow_provider_omgov.addons.preflight.server import ServerProbe
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.engine.restrictions import Restriction, stored_restrictions
from airflow_provider_omgov.engine.selection import Inventory, service_names
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.restrict.safeguards import is_tag_page_open
from airflow_provider_omgov.openmetadata.access import Policy
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.spec.selector import Selector

_RESTRICT = "run RestrictAccessOperator on it (the restrict_service DAG)"


def check(probe: ServerProbe, named: Mapping[str, str | None]) -> Iterator[Finding]:
    """Check each service that has a stored restriction, and the named ones, which may come with their tags."""
    server = probe.server
    claims = (claim for restriction in server.access.restrictions() for claim in restriction.claims.values())
    stored = (Selector(service=selector["service"]) for claim in claims for selector in claim.selectors)
    services = sorted({*named, *(name for it in set(stored) for name in service_names(server, it))})
    if not services:
        yield absent("no service is restricted", "name the services that should be in restricted_services")
        return
    policies = [policy for policy in server.access.policies() if policy.enabled]
    for service in services:
        try:
            restrictions = stored_restrictions(server, service)
            if tag := named.get(service):
                restrictions.append(Restriction.of(server, "", Selector(service=service), tag))
            finding = _judge(server, service, restrictions, policies, asked=service in named)
        except OmgovError as error:
            finding = Finding.of_error(error, "put that right and run again")
        yield finding.about(service)


def _judge(
    server: Server, service: str, restrictions: Sequence[Restriction], policies: Sequence[Policy], asked: bool
) -> Finding:
    whole = Selector(service=service)
    inventory = Inventory.read(server, whole)
    if why := inventory.why_amiss(server, whole, (), is_empty=False):
        return absent(why, "check its name, or ingest it first", asked=asked)
    if not restrictions:
        fix = f'{_RESTRICT}; for a policy made by hand, name its tag, as in "{service}=DataAccess.Secret"'
        return failed("no restriction is stored for it", fix)
    tags = sorted({restriction.tag for restriction in restrictions})
    if idle := [tag for tag in tags if not any(rule.hides(tag) for policy in policies for rule in policy.rules)]:
        return failed(f"no enabled policy denies viewing {listed(idle)}, so the tag hides nothing", _RESTRICT)

    contents = [asset.place for asset in inventory.assets]
    assets = list(inventory.with_parents(server))
    needs = [(asset, {it.tag for it in restrictions if it.covers(asset, contents)}) for asset in assets]
    covered = [(asset, needed) for asset, needed in needs if needed]
    if bare := [asset.fqn for asset, needed in covered if needed - asset.tag_names]:
        found = f"{len(bare)} of {len(covered)} assets lack {listed(tags)} and are visible: {listed(bare, 5)}"
        return failed(found, f"{_RESTRICT}, and schedule that after every ingestion")
    if not covered:
        return absent(f"its restriction selects none of {len(assets)} assets", "check its selector", asked=asked)
    closing = (policy for policy in policies if any(it.settles_tagging("deny") for it in policy.rules))
    closed = [rule for policy in closing for rule in policy.rules]
    if (removable := [tag for tag in tags if not any(it.hides(tag) for it in closed)]) and is_tag_page_open(server):
        found = f"blocked users can remove {listed(removable)} from the tag's own page, as its policy lets them tag"
        return failed(found, _RESTRICT)
    rest = f"; {len(assets) - len(covered)} more are outside the restriction" * (len(covered) < len(assets))
    return passed(f"all {len(covered)} selected assets carry {listed(tags)}{rest}")
