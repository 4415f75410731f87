"""A file's `slaProperties`. Latency is checked, as a table's freshness."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from airflow_provider_omgov.jobs.rows.quality.odcs.document import FilePart
from airflow_provider_omgov.jobs.rows.quality.odcs.draft import ContractDraft, Path, slug
from airflow_provider_omgov.jobs.rows.quality.promises import Freshness

_LATENCY = ("latency", "ly", "freshness", "maxlatency")
_OF_THE_SERVICE = (
    *("generalavailability", "ga", "endofsupport", "es", "endoflife", "el"),
    *("timetodetect", "td", "timetonotify", "tn", "timetorepair", "tr"),
)
"""These say what the team will do, and nothing of the data."""
_DAY = 86_400
_SECONDS = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3600, "d|days?": _DAY}
_SECONDS |= {"w|wks?|weeks?": 7 * _DAY, "mos?|months?": 30 * _DAY, "y|yrs?|years?": 365 * _DAY}
_NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
_ISO_DURATION = re.compile(
    f"p(?:({_NUMBER})w)?(?:({_NUMBER})d)?(?:t(?:({_NUMBER})h)?(?:({_NUMBER})m)?(?:({_NUMBER})s)?)?"
)


def add_service_levels(document: FilePart[Any], drafts: Sequence[ContractDraft]) -> None:
    for level in document["slaProperties"]:
        if not (name := level["property"].text.strip()):
            raise level.refusal("the service level has no property; give it one, such as latency")
        for draft, path, stray in _elements(level["element"] or document["slaDefaultElement"], drafts):
            if name.lower() in _OF_THE_SERVICE:
                draft.documentation.add(name)
            elif name.lower() not in _LATENCY:
                draft.leave_unchecked(level, (), slug(name), "of the service levels, only latency is measured")
            elif stray:
                draft.leave_unchecked(level, (), slug(name), f'its element "{stray}" is in no object of the schema')
            else:
                draft.freshness.append(Freshness(_minutes(level), ".".join(path) or None))
                if level["valueExt"]:
                    draft.leave_unchecked(level["valueExt"], (), f"{slug(name)}.valueExt", "a latency has one value")


def _elements(given: FilePart[Any], drafts: Sequence[ContractDraft]) -> Iterator[tuple[ContractDraft, Path, str]]:
    """Each object and column that is meant. One that cannot be found concerns every object, and comes with its text."""
    for element in [it.strip() for it in given.text.split(",") if it.strip()] or [""]:
        found = [(draft, path) for draft in drafts if (path := draft.resolve(element)) is not None]
        if element and not found and len(drafts) == 1 and ("." not in element or drafts[0].find(element.split("."))):
            found = [(drafts[0], drafts[0].column(element))]
        yield from [(draft, path, "") for draft, path in found] or [(draft, (), element) for draft in drafts]


def _minutes(level: FilePart[Any]) -> float:
    text, seconds = f"{level['value'].word} {level['unit'].word}".strip(), Decimal(0)
    if found := _ISO_DURATION.fullmatch(text):
        sizes = (7 * _DAY, _DAY, 3600, 60, 1)
        seconds += sum(Decimal(it or 0) * size for it, size in zip(found.groups(), sizes, strict=True))
    for unit, size in _SECONDS.items():
        if found := re.fullmatch(f"({_NUMBER}) ?(?:{unit})", text):
            seconds = Decimal(found[1]) * size
    if not seconds:
        raise level["value"].refusal(f'"{text}" is no length of time; give a value above 0, and a unit such as h or d')
    return float(seconds / 60)
