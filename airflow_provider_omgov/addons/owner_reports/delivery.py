"""Writes each owner report, and mails it once a day to each address. A receipt beside it records each mail."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

from airflow_provider_omgov.addons.owner_reports.mail import Mailer
from airflow_provider_omgov.addons.owner_reports.page import Pages
from airflow_provider_omgov.addons.owner_reports.summary import OwnerSummary
from airflow_provider_omgov.addons.owners import AddressBook, Owner, is_address
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.sources.stores import Folder
from airflow_provider_omgov.spec.addons import OwnerReportSpec

PLATFORM = "platform"


def label(summary: OwnerSummary) -> str:
    return str(summary.owner or PLATFORM)


def file_name(owner: Owner | None) -> str:
    """The file of an owner's report. Its digest tells apart names that differ in case, punctuation or the end."""
    if owner is None:
        return f"{PLATFORM}.html"
    words = "-".join(re.findall(r"\w+", owner.name))[:40]
    return f"{owner.kind}-{words}-{digest(owner.name, length=8)}.html"


@dataclass(frozen=True, kw_only=True)
class Delivery:
    spec: OwnerReportSpec
    pages: Pages
    folder: Folder
    mailer: Mailer
    book: AddressBook | None
    """None if owners get no mail."""
    hold_mail: bool

    @cached_property
    def _written(self) -> set[str]:
        return self.folder.names()

    def file(self, summary: OwnerSummary, owners: Sequence[OwnerSummary]) -> Step:
        name = file_name(summary.owner)
        change = Change(
            label(summary), "updated" if name in self._written else "created", self.folder.uri(name), "report"
        )
        return Step([change], lambda: self.folder.write(name, self.pages.file(summary, owners), "text/html"))

    def mails(self, summary: OwnerSummary, owners: Sequence[OwnerSummary], file: Step) -> Iterator[Step | Change]:
        name, subject = file_name(summary.owner), self.pages.subject(summary)
        html = cache(partial(self.pages.mail, summary, owners, self.folder.uri(name)))
        addresses: Sequence[str] = self.spec.mail_to
        if owner := summary.owner:
            if self.book is None:
                return
            addresses = self.book.of(owner)
            if self.book.is_muted(owner):
                yield Change(str(owner), "skipped", "addresses says to send none", "mail for")
            elif not addresses:
                reason = "it has no mail address; give it one in OpenMetadata, or in addresses ([] for no mail)"
                yield Change(str(owner), "failed", reason, "mail for", permanent=True)
        # One address a mail: of several, a server may refuse some and the sender never hear of it.
        for address in {address.lower(): address for address in addresses}.values():
            entity = f"{label(summary)} to {address}"
            receipt = f"mailed/{digest(self.spec.claimant, name, address.lower(), length=24)}"
            if not is_address(address):
                yield Change(entity, "failed", "that is not one plain address; correct it", "mail for", permanent=True)
            elif receipt in self._written and not self.spec.mail_again:
                yield Change(entity, "unchanged", kind="mail for")
            elif self.hold_mail:
                yield Change(entity, "skipped", "left for the retry, as the report is incomplete", "mail for")
            else:
                write = partial(self._mail, address, subject, html, receipt)
                yield Step([Change(entity, "created", "mail", "mail for")], write, needs=[file])

    def _mail(self, address: str, subject: str, html: Callable[[], str], receipt: str) -> None:
        self.mailer.send(address, subject, html())
        try:
            self.folder.write(receipt, f"{self.pages.at.isoformat()}\n")
        except OmgovError as error:
            raise OmgovError(f"it was sent, and the next run will send it again: {error}") from None
