"""Carries a renamed table's certification, data products, followers and other extras to its new entity.

An entity notes which of its values are mere copies of the table's other name. Any other is a person's, and is kept.
"""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.jobs.source_tables import moved_to
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import ForbiddenError, ServerError
from airflow_provider_omgov.openmetadata.extras import CERTIFICATION, DATA_PRODUCT, Extra, Values, with_columns_moved
from airflow_provider_omgov.openmetadata.quality import Case, can_have_tests
from airflow_provider_omgov.openmetadata.server import Server

log = logging.getLogger(__name__)


def carry(server: Server, old: Asset, heir: Asset, new_paths: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Returns the notes on what the heir now has too, and in words what it has not."""
    found, present = server.extras.of(old), server.extras.of(heir).values
    wanted, stayed = with_columns_moved(found.values, new_paths), ["votes"] * found.has_votes
    if found.has_expired and wanted.pop(Extra(CERTIFICATION), None):  # a copy would renew it
        stayed.append("expired certification")
    due = [extra for extra in present | wanted if present.get(extra) != wanted.get(extra)]
    for extra in sorted(due, key=wanted.__contains__):  # removals first: a rule may allow one data product only
        try:
            server.extras.update(heir, partial(_copy, extra, wanted.get(extra)))
        except ForbiddenError:
            continue
        except ServerError as error:
            if error.status != 400:
                raise
    present = server.extras.of(heir).values if due else present
    shared = [extra for extra in wanted if present.get(extra) == wanted[extra]]
    notes = {key_of(extra): mark_of(found.values[extra]) for extra in shared}
    return notes, [*(str(extra) for extra in wanted if extra not in shared), *stayed]


def unmovable(server: Server, old: Asset, heir: Asset) -> list[str]:
    """The bot may set a display name only on a table that it creates."""
    has_other_name = old.display_name not in (None, "", old.name, heir.display_name)
    return ["display name"] * has_other_name + ["data contract"] * bool(server.contracts.of(old))


def staying(server: Server, old: Asset, heir: Asset | None) -> list[str]:
    """What a renamed table leaves on an entity that is not retired, as its name is still in use."""
    found = server.extras.of(old)
    left = [str(extra) for extra in found.values if not extra.is_setting] + ["votes"] * found.has_votes
    left += unmovable(server, old, heir or old)
    if old.deleted:
        return [*left, "any lineage and tests"]  # which cannot be read
    return left + ["lineage"] * bool(server.lineage.around(old)) + [it.title(old) for it in server.quality.cases(old)]


def announce(old: Asset, fqn: str, left: Sequence[str]) -> None:
    """The report's lists are capped."""
    if left:
        log.warning("Left on %s, which is now %s: %s", old.fqn, fqn, ", ".join(left))


def superseded_tests(server: Server, old: Asset, heir: Asset, new_paths: Mapping[str, str]) -> dict[str, str]:
    """Notes on the tests that the heir has taken over, or that were deleted. Restoring `old` would bring all back."""
    cases = server.quality.cases(old, deleted_too=True)
    return {_key_of_test(it): "" for it in cases if it.deleted or can_have_tests(heir, new_paths.get(it.column, ""))}


def drop_superseded_tests(server: Server, table: Asset) -> None:
    """They come back with a retired entity. A table that arrives there brings its own, as they are now."""
    if moved_to(table):
        cases = server.quality.cases(table)
        source = server.assets.read(table).source  # an overlapping run may have brought them already
        for case in cases:
            if source and source.moved_to and _key_of_test(case) in source.copied:
                server.quality.soft_delete(case.id)


def leave_copied_products(server: Server, table: Asset) -> None:
    """Before its domain changes, which the server refuses while the table is in a data product of the old one."""

    def leave(draft: Asset, values: Values) -> None:
        for extra in [it for it in values if it.kind == DATA_PRODUCT]:
            _copy(extra, None, draft, values)

    if table.source and table.source.copied:
        server.extras.update(table, leave)


def _copy(extra: Extra, value: Any, table: Asset, values: Values) -> None:
    source, key = table.source, key_of(extra)
    if source is None or source.copied.get(key, mark_of(None)) != mark_of(values.get(extra)):
        return
    if value is None:
        values.pop(extra, None)
        source.copied = {other: mark for other, mark in source.copied.items() if other != key}
    else:
        values[extra] = value
        source.copied = source.copied | {key: mark_of(value)}


def key_of(extra: Extra) -> str:
    return digest(*extra, length=8)


def _key_of_test(case: Case) -> str:
    return key_of(Extra("test", case.id))


def mark_of(value: Any) -> str:
    return digest(value, length=8)
