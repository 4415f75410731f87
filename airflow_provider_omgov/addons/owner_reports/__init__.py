"""Owner reports: one for each owner and one for the platform, and the KPIs that go with them."""

from datetime import datetime
from functools import partial

from airflow_provider_omgov.addons.owner_reports.delivery import PLATFORM, Delivery, Mailer
from airflow_provider_omgov.addons.owner_reports.kpis import Kpis
from airflow_provider_omgov.addons.owner_reports.page import Pages
from airflow_provider_omgov.addons.owner_reports.summary import OwnerSummary
from airflow_provider_omgov.addons.owner_reports.survey import Survey
from airflow_provider_omgov.addons.owners import AddressBook, Owner
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.runtime.sources import store_client
from airflow_provider_omgov.sources.stores import Folder
from airflow_provider_omgov.spec.addons import OwnerReportSpec
from airflow_provider_omgov.spec.globs import matches


class OwnerReporting(Job[OwnerReportSpec]):
    def plan(self) -> Plan:
        spec, environment = self.spec, self.environment
        at, mailer = datetime.now(environment.zone), Mailer(spec.smtp_conn_id)
        day = (environment.started or at).astimezone(environment.zone).date()  # so a retry finds what was mailed
        if spec.mail_to or spec.mail_owners:
            mailer.check()
        book = AddressBook(self.server.people, spec.addresses) if spec.mail_owners else None
        now, scope = int(at.timestamp() * 1000), "; ".join(map(str, spec.select))

        survey = Survey(self.server)
        if not (entries := survey.assets(spec.select, spec.allow_empty)):
            return Plan(nothing_matched=f"No asset matches {scope}" if scope else "OpenMetadata has no assets")
        if not (entries := [it for it in entries if any(map(self._wants, (None, *it.owners)))]):
            return Plan(nothing_matched=f"No owner matches only={','.join(spec.only)}")
        survey.examine(entries, now, spec.stale_days)
        platform = OwnerSummary(entries, spec.targets)

        delivery = Delivery(
            spec=spec,
            pages=Pages(at, environment.public_url, spec.stale_days, scope),
            folder=Folder(f"{spec.folder}/{day}", partial(store_client, spec.aws_conn_id)),
            mailer=mailer,
            book=book,
            hold_mail=environment.will_retry and not all(failure.permanent for failure in survey.failures),
        )
        files = {it: delivery.file(it) for it in (platform, *platform.owners) if self._wants(it.owner)}
        plan = Plan()
        plan.add(*survey.failures, *files.values())
        plan.add(*(mail for summary, file in files.items() for mail in delivery.mails(summary, file)))
        if spec.keep_kpis and not spec.only:
            plan.add(*Kpis(self.server.insights, spec.claimant, now, spec.force).plan(spec.targets))
        return plan

    def _wants(self, owner: Owner | None) -> bool:
        called = (owner.name, str(owner)) if owner else (PLATFORM,)
        return not self.spec.only or any(matches(name, self.spec.only) for name in called)
