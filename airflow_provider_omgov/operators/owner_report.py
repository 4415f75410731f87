from collections.abc import Mapping, Sequence
from datetime import datetime, timezone, tzinfo
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators.arguments import flag, instance, mapping, several, text, texts, whole_number
from airflow_provider_omgov.operators.base import GovernanceOperator
from airflow_provider_omgov.runtime.sources import s3_client
from airflow_provider_omgov.spec.selector import Selector

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.openmetadata.server import Server


class OwnerReportOperator(GovernanceOperator):
    """Write an HTML report for each owner and one for the platform, mail them, and keep OpenMetadata's KPIs.

    :param folder: An absolute path, or an `s3://` prefix reached through `aws_conn_id`. Each day gets a folder in it.
    :param select: One selector or several. Without any, the reports cover the whole catalog.
    :param targets: Percentages for `owner`, `description`, `tier` and `sample`.
    :param stale_days: A table that has not changed for this long is stale.
    :param mail_to: Who gets the platform's report.
    :param mail_owners: Mail each owner their own report.
    :param addresses: By owner, addresses that replace the catalog's. An empty list means no mail.
    :param mail_again: Also mail those who already got today's report.
    :param keep_kpis: Keep the description and owner KPIs at their targets, where `targets` has them.
    :param force: Set this provider's KPIs even where somebody else has changed them.
    :param only: Globs on the names of owners, or `platform`.
    """

    template_fields = (
        *GovernanceOperator.template_fields,
        *("folder", "aws_conn_id", "select", "targets", "stale_days", "keep_kpis", "force"),
        *("smtp_conn_id", "mail_to", "mail_owners", "addresses", "mail_again"),
    )

    def __init__(
        self,
        *,
        folder: str | PathLike[str],
        aws_conn_id: str | None = None,
        select: Selector | Sequence[Selector] | None = None,
        targets: Mapping[str, float | str] | str | None = None,
        stale_days: int | str = 7,
        smtp_conn_id: str = "smtp_default",
        mail_to: str | Sequence[str] = (),
        mail_owners: bool | str = False,
        addresses: Mapping[str, str | Sequence[str]] | None = None,
        mail_again: bool | str = False,
        keep_kpis: bool | str = True,
        force: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.folder = folder
        self.aws_conn_id = aws_conn_id
        self.select = select
        self.targets = targets
        self.stale_days = stale_days
        self.smtp_conn_id = smtp_conn_id
        self.mail_to = mail_to
        self.mail_owners = mail_owners
        self.addresses = addresses
        self.mail_again = mail_again
        self.keep_kpis = keep_kpis
        self.force = force
        self._started: datetime | None = None
        self._will_retry = False

    def execute(self, context: "Context") -> dict[str, Any]:
        # All the tries share this time, so a retry after midnight still finds what was mailed.
        self._started = getattr(context.get("dag_run"), "start_date", None)
        ti = context.get("ti")
        self._will_retry = getattr(ti, "try_number", 1) <= getattr(ti, "max_tries", 0)
        return super().execute(context)

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.addons.owner_reports import Reporting
        from airflow_provider_omgov.addons.owner_reports.mail import Mailer
        from airflow_provider_omgov.sources.stores import Folder

        zone: tzinfo = self.dag.timezone if self.has_dag() else timezone.utc
        day = (self._started or datetime.now(timezone.utc)).astimezone(zone).date()
        mailer = Mailer(self.smtp_conn_id)
        mail_to, mail_owners = _addresses("mail_to", self.mail_to), flag("mail_owners", self.mail_owners)
        if mail_to or mail_owners:
            mailer.check()
        return Reporting(
            server=server,
            selectors=[instance("select", it, Selector) for it in several(self.select)],
            only=self.only_globs,
            allow_empty=flag("allow_empty", self.allow_empty),
            targets=mapping("targets", self.targets),
            stale_days=whole_number("stale_days", self.stale_days),
            at=datetime.now(zone),
            public_url=self.hook.public_url,
            folder=Folder(f"{self._root()}/{day}", partial(s3_client, text("aws_conn_id", self.aws_conn_id))),
            send=mailer.send,
            mail_to=mail_to,
            mail_owners=mail_owners,
            addresses={name: _addresses(name, it) for name, it in mapping("addresses", self.addresses).items()},
            mail_again=flag("mail_again", self.mail_again),
            will_retry=self._will_retry,
            keep_kpis=flag("keep_kpis", self.keep_kpis),
            force=flag("force", self.force),
            claimant=self.claimant,
        ).plan()

    def _root(self) -> str:
        folder = str(self.folder).strip()
        if Path(folder).is_absolute():
            folder = f"file://{folder}"
        if not folder.startswith(("s3://", "s3a://", "file:///")) or folder.endswith(".html"):
            raise ConfigurationError("folder must be an absolute path or s3://bucket/prefix, and no file.")
        return folder.removesuffix("/")


def _addresses(name: str, value: Any) -> tuple[str, ...]:
    """Airflow's own mail arguments take several in one text, too."""
    return texts(name, [part for it in texts(name, value) for part in it.replace(";", ",").split(",")])
