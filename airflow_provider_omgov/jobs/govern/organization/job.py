"""Creates teams, domains, data products, classifications and tags, and keeps their values up to date."""

from collections.abc import Collection, Mapping, Sequence

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean, folded
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.organization.declarations import KINDS, declarations_of
from airflow_provider_omgov.jobs.govern.organization.keeper import Keeper, read_units
from airflow_provider_omgov.jobs.govern.organization.record import Key, MarkRecord
from airflow_provider_omgov.jobs.govern.organization.settling import Declaration
from airflow_provider_omgov.jobs.govern.organization.wording import change_of, subject_of
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.spec.globs import matches
from airflow_provider_omgov.spec.jobs.organization import OrganizationSpec

_LEFT = "it is no longer declared; delete_unused deletes it once nothing uses it"


class Organizing(Job[OrganizationSpec]):
    def plan(self) -> Plan:
        spec, server = self.spec, self.server
        record = MarkRecord(server, spec.claimant)
        declared = [it for it in declarations_of(server, spec) if not spec.only or matches(it.fqn, spec.only)]
        keys = {it.key for it in declared}
        left = [key for key in sorted(record.notes) if spec.prune and key[0] in KINDS and key not in keys]
        places = (key for it in declared for key in it.needs if key[0] != "team")
        stored = read_units(server, {*keys, *left, *places})
        _check_places(declared, stored)
        _check_spellings(keys, stored.keys() - left)

        leaving = [Declaration(*key, has_left=True) for key in left]
        plan = Keeper(server, record, prune=spec.prune).plan([*declared, *leaving], stored)
        plan.groundwork, plan.stages = [*plan.groundwork, *plan.stages], []
        plan.add(*(self._unknown_members(it) for it in declared if it.unknown_members))
        if not spec.delete_unused:
            ours = (key for key in left if key in stored and not stored[key].deleted and record.has_made(stored[key]))
            plan.add(*(change_of(key, "skipped", _LEFT) for key in ours))
        plan.nothing_matched = None if declared or spec.allow_empty else "Nothing is declared"
        return plan

    def _unknown_members(self, team: Declaration) -> Change:
        users = [it.name for it in self.server.people.everyone() if it.kind == "user"]
        unknown = listed(f'"{name}"{did_you_mean(name, users)}' for name in team.unknown_members)
        detail = f"OpenMetadata has no user {unknown}; correct its members. Until then, none is taken out"
        return Change(team.fqn, "failed", detail, "members of", permanent=True)


def _check_spellings(declared: Collection[Key], staying: Collection[Key]) -> None:
    """Refuse to create an entity that looks like another. A tag `pii.sensitive` would mask nothing."""
    spellings = {(kind, folded(fqn)): fqn for kind, fqn in sorted(staying)}
    for kind, fqn in sorted(it for it in declared if it not in staying):
        if (other := spellings.setdefault((kind, folded(fqn)), fqn)) != fqn:
            raise ConfigurationError(
                f'{subject_of((kind, fqn))} differs from "{other}" only in case or in Unicode form; '
                "spell it in that way, or choose another name. Nothing was written."
            )


def _check_places(declared: Sequence[Declaration], stored: Mapping[Key, Unit]) -> None:
    """Refuse an entity whose domain or parent tag is neither stored nor declared."""
    known = {*stored, *(it.key for it in declared)}
    for declaration in declared:
        for kind, fqn in declaration.needs:
            if kind != "team" and (kind, fqn) not in known:
                hint = did_you_mean(fqn, (name for its, name in known if its == kind))
                raise ConfigurationError(
                    f'{subject_of(declaration.key)} belongs in the {kind} "{fqn}", which does not exist{hint}; '
                    "declare that too. Nothing was written."
                )
