"""Copies a renamed table's certification, data products, followers and other extras to its new entity."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset, own
from airflow_provider_omgov.openmetadata.errors import ForbiddenError, RejectedError
from airflow_provider_omgov.openmetadata.extras import CERTIFICATION, DATA_PRODUCT, Extra, Values, mark_of, noted_on
from airflow_provider_omgov.openmetadata.quality import Case
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset

log = logging.getLogger(__name__)


def marks(server: Server, old: Asset, new_fqn: str, tests: Iterable[Case]) -> dict[str, str]:
    """The marks of the extras that a table takes along from an entity, and of these tests."""
    found = server.extras.of(old)
    may_stay = {CERTIFICATION: found.has_expired}
    may_stay[DATA_PRODUCT] = not own(old.domains) and names.parent(old.fqn) != names.parent(new_fqn)
    moving = {extra.key: mark_of(value) for extra, value in found.values.items() if not may_stay.get(extra.kind)}
    return moving | {Extra("test", it.id).key: "" for it in tests}


def copy(server: Server, old: Asset, table: Asset) -> list[str]:
    """Give a table the extras of its old entity, apart from profiler settings. Returns in words what it did not get."""
    found, present = server.extras.of(old), server.extras.of(table).values
    values = found.values if (noted := noted_on(old)) is None else noted
    wanted, left = {extra: it for extra, it in values.items() if not extra.is_setting}, ["votes"] * found.has_votes
    if found.has_expired and wanted.pop(Extra(CERTIFICATION), None):  # a copy would renew it
        left.append("expired certification")
    due = [it for it in present | wanted if present.get(it) != wanted.get(it) and not it.is_setting]
    for extra in sorted(due, key=wanted.__contains__):  # removals first: a rule may allow one data product only
        with suppress(ForbiddenError, RejectedError):
            server.extras.update(table, partial(_set, extra, wanted.get(extra)))
    present = server.extras.of(table).values if due else present
    return [*(str(extra) for extra in wanted if present.get(extra) != wanted[extra]), *left]


def display_name_left(old: Asset, table: Asset) -> list[str]:
    """The display name, in words, if the table lacks it. The bot may set one only as it creates a table."""
    return ["display name"] * (old.display_name not in (None, "", old.name, table.display_name))


def left_behind(server: Server, old: Asset, table: Asset | None) -> list[str]:
    """In words, what a renamed table leaves on an entity whose name is still in use."""
    found = server.extras.of(old)
    left = [str(extra) for extra in found.values if not extra.is_setting] + ["votes"] * found.has_votes
    left += display_name_left(old, table or old) + ["data contract"] * bool(server.contracts.of(old))
    if old.deleted:
        return [*left, "any lineage and tests"]  # which cannot be read
    return left + ["lineage"] * bool(server.lineage.around(old)) + [it.title(old) for it in server.quality.cases(old)]


def log_left(old: AnyAsset, fqn: str, left: Sequence[str]) -> None:
    """Log all that a renamed table has left on its old entity, since the report's lists are capped."""
    if left:
        log.warning("Left on %s, which is now %s: %s", old.fqn, fqn, ", ".join(left))


def drop_superseded_tests(server: Server, table: Asset) -> None:
    """Soft-delete the tests that came back with a retired entity, and that its table had taken along."""
    cases = server.quality.cases(table)
    source = server.assets.read(table).source  # an overlapping run may have brought the newer ones already
    for case in cases:
        if source and Extra("test", case.id).key in source.took_along:
            server.quality.soft_delete(case.id)


def leave_copied_products(server: Server, table: Asset, draft: Asset) -> None:
    """Take a table out of data products that are only copies, or the server would refuse the draft's other domain."""

    def leave(current: Asset, values: Values) -> None:
        copies = current.source.replaceable if current.source else {}
        for extra in [it for it in values if it.kind == DATA_PRODUCT and copies.get(it.key) == mark_of(values[it])]:
            del values[extra], copies[extra.key]

    has_other_domain = {it.id for it in own(table.domains)} != {it.id for it in own(draft.domains)}
    if has_other_domain and table.source and table.source.replaceable:
        server.extras.update(table, leave)


def _set(extra: Extra, value: Any, table: Asset, values: Values) -> None:
    """Set or remove one extra, unless a person has changed it or an overlapping run has ended the rename."""
    source = table.source
    if source and source.moved_from and source.copied.get(extra.key, mark_of(None)) == mark_of(values.get(extra)):
        values.pop(extra, None)
        source.copied.pop(extra.key, None)
        if value is not None:
            values[extra], source.copied[extra.key] = value, mark_of(value)
