"""Writes each owner report, and mails it once a day to each address. A receipt beside it records each mail."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from email.header import Header
from functools import cache, cached_property, partial
from smtplib import SMTPAuthenticationError, SMTPRecipientsRefused, SMTPResponseException
from threading import Lock

from airflow_provider_omgov.addons.owner_reports.page import Pages
from airflow_provider_omgov.addons.owner_reports.summary import OwnerSummary
from airflow_provider_omgov.addons.owners import AddressBook, Owner, is_address
from airflow_provider_omgov.common.change import Action, Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.connections import read_connection
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.sources.stores import Folder
from airflow_provider_omgov.spec.addons import OwnerReportSpec

PLATFORM = "platform"


def file_name(owner: Owner | None) -> str:
    """The file of an owner's report. Its digest tells apart names that differ in case, punctuation or the end."""
    if owner is None:
        return f"{PLATFORM}.html"
    words = "-".join(re.findall(r"\w+", owner.name))[:40]
    return f"{owner.kind}-{words}-{digest(owner.name, length=8)}.html"


class Mailer:
    """Sends mail through Airflow's SMTP provider. One at a time, since servers limit a client's connections."""

    def __init__(self, conn_id: str) -> None:
        self._conn_id = conn_id
        self._lock = Lock()
        self._unreachable: OmgovError | None = None

    def check(self) -> None:
        """Refuse a connection with no sender, which a dry run can tell without calling the server."""
        if not read_connection(self._conn_id).extra_dejson.get("from_email"):
            raise ConfigurationError(f'The connection "{self._conn_id}" has no sender; set its from_email extra.')

    def send(self, address: str, subject: str, html: str) -> None:
        from airflow.providers.smtp.hooks.smtp import SmtpHook

        with self._lock, ExitStack() as stack:
            if self._unreachable:  # or each mail would wait for its own time-out
                raise self._unreachable
            try:
                hook = stack.enter_context(SmtpHook(self._conn_id))
            except Exception as error:
                kind = ConfigurationError if isinstance(error, SMTPAuthenticationError) else OmgovError
                self._unreachable = kind(
                    f'cannot connect to the mail server of connection "{self._conn_id}" ({type(error).__name__}); '
                    "check its host, port, login, disable_ssl and disable_tls"
                )
                raise self._unreachable from None
            try:
                # Always encoded, so that a name which looks like an encoded word stays as it is.
                hook.send_email_smtp(to=[address], subject=Header(subject, "utf-8").encode(), html_content=html)
            except SMTPRecipientsRefused as error:
                raise _refusal("the address", error.recipients[address][0]) from None
            except SMTPResponseException as error:
                raise _refusal("the mail", error.smtp_code) from None
            except OSError as error:
                raise OmgovError(f"the mail server broke off ({type(error).__name__}); run again") from None


def _refusal(what: str, code: int) -> OmgovError:
    if code >= 500:
        return ConfigurationError(f"the mail server refused {what} with {code}; its log says why")
    return OmgovError(f"the mail server deferred {what} with {code}; run again")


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

    def file(self, summary: OwnerSummary) -> Step:
        name = file_name(summary.owner)
        action: Action = "updated" if name in self._written else "created"
        change = Change(str(summary.owner or PLATFORM), action, self.folder.uri(name), "report")
        return Step([change], lambda: self.folder.write(name, self.pages.file(summary), "text/html"))

    def mails(self, summary: OwnerSummary, file: Step) -> Iterator[Step | Change]:
        name, subject = file_name(summary.owner), self.pages.subject(summary)
        html = cache(partial(self.pages.mail, summary, self.folder.uri(name)))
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
            entity = f"{owner or PLATFORM} to {address}"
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
