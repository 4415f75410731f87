"""A summary as HTML that mail clients keep whole: tables and inline styles, with no script, image or style sheet."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import jinja2

from airflow_provider_omgov.addons.alerts.message import one_line
from airflow_provider_omgov.addons.owner_reports.summary import OwnerSummary
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.server import page_url

FILE_ROWS = 200
MAIL_ROWS = (10, 5, 2, 0)
MAIL_BYTES = 90_000
"""Gmail clips a message at about 100 KB."""


@dataclass(frozen=True)
class Pages:
    at: datetime
    public_url: str
    stale_days: int
    scope: str

    def subject(self, summary: OwnerSummary) -> str:
        tests = "test results unknown" if summary.failing is None else _count(len(summary.failing), "failing test")
        name = one_line(summary.owner.title, 80) if summary.owner else "the platform"
        return f"Data report for {name}, {self.at:%Y-%m-%d}: {tests}"

    def file(self, summary: OwnerSummary) -> str:
        return self._render(summary, FILE_ROWS, None)

    def mail(self, summary: OwnerSummary, file_uri: str) -> str:
        for rows in MAIL_ROWS:
            if len((html := self._render(summary, rows, file_uri)).encode(errors="replace")) <= MAIL_BYTES:
                break
        return html

    def _render(self, summary: OwnerSummary, rows: int, file_uri: str | None) -> str:
        html = self._template.render(page=self, it=summary, owners=summary.owners, limit=rows, file_uri=file_uri)
        return re.sub(r"\n\s+", "\n", html)

    @cached_property
    def _template(self) -> jinja2.Template:
        loader = jinja2.PackageLoader(__package__, "templates")
        environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
        environment.filters |= {
            "counted": _count,
            "day": lambda at: f"{datetime.fromtimestamp(at / 1000, self.at.tzinfo):%Y-%m-%d}",
            "line": lambda text: one_line(text, 120),
            "number": "{:,}".format,
            "place": names.place,
            "signed": _signed,
            "size": _size,
            "url": lambda asset: page_url(self.public_url, asset.kind, asset.fqn),
        }
        return environment.get_template("report.html")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _signed(number: int | None) -> str:
    return "unknown" if number is None else f"{number:+,}".replace("-", "−") if number else "0"


def _size(change: int | None) -> str:
    if change is None:
        return "unknown"
    return ("+" if change > 0 else "−" if change else "") + jinja2.filters.do_filesizeformat(abs(change), binary=True)
