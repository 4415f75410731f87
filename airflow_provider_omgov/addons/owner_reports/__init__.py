"""A report for each owner and one for the platform, and the KPIs that go with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from airflow_provider_omgov.addons.owner_reports.delivery import PLATFORM, Delivery, Send
from airflow_provider_omgov.addons.owner_reports.kpis import Kpis
from airflow_provider_omgov.addons.owner_reports.page import Pages
from airflow_provider_omgov.addons.owner_reports.summary import Summary
from airflow_provider_omgov.addons.owner_reports.survey import MEASURES, Survey
from airflow_provider_omgov.addons.owners import AddressBook, Owner
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.sources.stores import Folder
from airflow_provider_omgov.spec.globs import matches
from airflow_provider_omgov.spec.selector import Selector

MAX_STALE_DAYS = 366


@dataclass(frozen=True, kw_only=True)
class Reporting:
    server: Server
    selectors: Sequence[Selector]
    only: Sequence[str]
    allow_empty: bool
    targets: Mapping[str, object]
    stale_days: int
    at: datetime
    public_url: str
    folder: Folder
    send: Send
    mail_to: Sequence[str]
    mail_owners: bool
    addresses: Mapping[str, Sequence[str]]
    mail_again: bool
    will_retry: bool
    keep_kpis: bool
    force: bool
    claimant: str

    def plan(self) -> Plan:
        targets = {measure: _percent(measure, target) for measure, target in self.targets.items()}
        if not 1 <= self.stale_days <= MAX_STALE_DAYS:
            raise ConfigurationError(f"stale_days must be from 1 to {MAX_STALE_DAYS}, not {self.stale_days}.")
        book = AddressBook(self.server.people, self.addresses) if self.mail_owners else None
        now, scope = int(self.at.timestamp() * 1000), "; ".join(map(str, self.selectors))

        survey = Survey(self.server)
        if not (entries := survey.assets(self.selectors, self.allow_empty)):
            return Plan(nothing_matched=f"No asset matches {scope}" if scope else "OpenMetadata has no assets")
        if not (entries := [it for it in entries if any(map(self._wants, (None, *it.owners)))]):
            return Plan(nothing_matched=f"No owner matches only={','.join(self.only)}")
        survey.examine(entries, now, self.stale_days)
        platform = Summary(entries, targets)
        owners = platform.by_owner()

        delivery = Delivery(
            pages=Pages(self.at, self.public_url, self.stale_days, scope),
            folder=self.folder,
            send=self.send,
            mail_to=self.mail_to,
            book=book,
            mail_again=self.mail_again,
            hold_mail=self.will_retry and not all(failure.permanent for failure in survey.failures),
            claimant=self.claimant,
        )
        reports = [it for it in ((platform, owners), *((part, []) for part in owners)) if self._wants(it[0].owner)]
        files = [delivery.file(*report) for report in reports]
        plan = Plan()
        plan.add(*survey.failures, *files)
        plan.add(*(mail for report, file in zip(reports, files, strict=True) for mail in delivery.mails(*report, file)))
        if self.keep_kpis and not self.only:
            plan.add(*Kpis(self.server.insights, self.claimant, now, self.force).plan(targets))
        return plan

    def _wants(self, owner: Owner | None) -> bool:
        called = (owner.name, str(owner)) if owner else (PLATFORM,)
        return not self.only or any(matches(name, self.only) for name in called)


def _percent(measure: str, target: object) -> float:
    if measure not in MEASURES:
        hint = did_you_mean(str(measure), MEASURES)
        raise ConfigurationError(f'targets has no measure "{measure}"{hint}; it takes {", ".join(MEASURES)}.')
    try:
        if 1 < (percent := round(float(str(target)), 2)) <= 100:  # 0.9 would be met by almost any catalog
            return percent
    except ValueError:
        pass
    raise ConfigurationError(f"The {measure} target must be a percentage above 1, such as 90, not {target!r}.")
