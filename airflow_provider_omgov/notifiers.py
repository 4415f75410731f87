"""Notifiers for `on_failure_callback`."""

import logging
import math
import re
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseNotifier
from airflow.sdk._shared.secrets_masker import redact

from airflow_provider_omgov.addons.alerts.failures import is_of_a_run, place_of, read_failures
from airflow_provider_omgov.addons.alerts.message import Alert, AlertItem, Failure, inert
from airflow_provider_omgov.common.change import explain
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.threads import call_with_timeout
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.addons.alerts.triage import Rank

log = logging.getLogger(__name__)

Notifier = Callable[[Any], object]
Notifiers = Notifier | Sequence[Notifier]
DEFAULT = "default"
_MAIL_FIELDS = {"subject": "{{ alert.title }}", "html_content": "{{ alert.html }}"}


@dataclass(frozen=True)
class _Level:
    name: str
    tiers: tuple[str, ...]
    notifiers: tuple[Notifier, ...]


class TierNotifier(BaseNotifier):
    """Send one message for each level that has failures. The notifiers' templates see it as `alert`.

    :param levels: From a tier, or a tuple of tiers, to a notifier, a function of the context, or a list of them.
        Write a tier of your own as "Tier.Gold".
    :param default: For every other tier, and for assets that have none.
    :param unknown: The tier, or "default", as which a failure of unknown tier counts. The most urgent unless given.
    :param timeout: Seconds for OpenMetadata. Airflow ends a failed task's process after 20, callbacks and all.
    :param openmetadata_conn_id: The connection to OpenMetadata.
    """

    def __init__(
        self,
        *,
        levels: Mapping[str | tuple[str, ...], Notifiers],
        default: Notifiers,
        unknown: str | None = None,
        timeout: float = 5,
        openmetadata_conn_id: str = OpenMetadataHook.default_conn_name,
    ) -> None:
        super().__init__()
        named = [(tuple(map(_tier, key if isinstance(key, tuple) else [key])), it) for key, it in levels.items()]
        named.sort(key=lambda level: min(map(_urgency, level[0])))
        self._levels = [_Level(", ".join(tiers), tiers, _notifiers(it)) for tiers, it in named]
        self._levels.append(_Level("Other tiers", (), _notifiers(default)))
        tiers = [tier for level in self._levels for tier in level.tiers]
        if len(tiers) > len(set(tiers)):
            raise ConfigurationError("levels names a tier twice; give that tier a list of notifiers instead.")
        if not timeout > 0:
            raise ConfigurationError(f"timeout must be a positive number of seconds, not {timeout!r}.")
        self._unknown = 0 if unknown is None else self._level_of(None if unknown == DEFAULT else _tier(unknown))
        self.timeout = timeout
        self.openmetadata_conn_id = openmetadata_conn_id

    def notify(self, context: "Context") -> None:
        failures = read_failures(context)
        known, note = self._look_up(failures)
        grouped: dict[int, list[tuple[Failure, Rank | None]]] = {}
        for failure in failures:
            # An edge has two ends, and a task may have several outlets. The most urgent decides.
            ranks = [known.get(name) for name in failure.about] or [None]
            rank = min(ranks, key=lambda it: (self._place(it), it is None))
            grouped.setdefault(self._place(rank), []).append((failure, rank))

        broken = 0
        for place, found in sorted(grouped.items()):
            level, fallback = self._levels[place], self._levels[-1]
            found.sort(key=lambda it: _urgency(it[1].tier if it[1] else None))
            alert = Alert(
                level=level.name if any(rank for _, rank in found) else "Tier unknown",
                where=place_of(context),
                run_id=str(context.get("run_id", "")),
                log_url=_log_url(context),
                items=[_item(failure, rank) for failure, rank in found],
                note=note if not all(rank for _, rank in found) else "",
            )
            sent = [_send(notifier, alert, context) for notifier in level.notifiers]
            if not any(sent) and level is not fallback:
                sent += [_send(notifier, alert, context) for notifier in fallback.notifiers]
            broken += sent.count(False)
        if broken:
            raise OmgovError(f"{broken} of the alerts could not be sent; the lines above name their notifiers.")

    def _level_of(self, tier: str | None) -> int:
        return next((place for place, it in enumerate(self._levels) if tier in it.tiers), len(self._levels) - 1)

    def _place(self, rank: "Rank | None") -> int:
        return self._level_of(rank.tier) if rank else self._unknown

    def _look_up(self, failures: Sequence[Failure]) -> tuple[dict[str, "Rank"], str]:
        """Look up tiers and owners until the time is up. Returns what was found, and why the rest was not."""
        from airflow_provider_omgov.addons.alerts.triage import look_up

        if not (wanted := list(dict.fromkeys(name for failure in failures for name in failure.about))):
            return {}, ""
        hook = OpenMetadataHook(self.openmetadata_conn_id)
        ranks: dict[str, Rank] = {}
        try:
            _ = hook.endpoint  # only this thread may ask Airflow for the connection
            # A request's time-out covers neither DNS nor an answer that trickles in.
            outcome = call_with_timeout(lambda: look_up(hook, wanted, self.timeout, ranks), self.timeout)
            if not outcome.done():
                raise OmgovError(f"OpenMetadata took more than {self.timeout:g} s.")
            outcome.result()
            note = ""
        except Exception as error:
            log.warning("%s", note := _clean(f"Not everything could be looked up: {explain(error)}"))
        return dict(ranks), note


def _tier(name: object) -> str:
    """Read a tier's name. One's own has to be spelt out in full, since a mistyped tier would never page anybody."""
    if numbered := re.fullmatch(r"(?:tier\.)?(?:tier ?)?(\d+)", str(name).strip(), re.IGNORECASE):
        return f"Tier{numbered[1]}"
    if str(name).startswith("Tier."):
        return str(name).removeprefix("Tier.")
    raise ConfigurationError(f'{name!r} is not a tier; write "Tier1", or "Tier.Gold" for one of your own.')


def _urgency(tier: str | None) -> float:
    return int(number[1]) if (number := re.fullmatch(r"Tier(\d+)", tier or "")) else math.inf


def _notifiers(given: Any) -> tuple[Notifier, ...]:
    notifiers = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not notifiers or not all(callable(it) and not isinstance(it, type) for it in notifiers):
        raise ConfigurationError("Each level needs a notifier, such as SmtpNotifier(to=...), or a list of them.")
    return notifiers


def _clean(text: str) -> str:
    return inert(str(redact(text)))


def _item(failure: Failure, rank: "Rank | None") -> AlertItem:
    return AlertItem(
        entity=_clean(failure.entity),
        reason=_clean(failure.reason),
        tier=inert(rank.tier or "no tier") if rank else "tier unknown",
        owners=tuple(inert(owner.title) for owner in rank.owners) if rank else (),
        addresses=rank.addresses if rank else (),
        url=rank.url if rank else "",
        count=failure.count,
    )


def _log_url(context: "Context") -> str:
    url = getattr(context.get("ti"), "log_url", None) or ""
    return url.partition("/tasks/")[0] if is_of_a_run(context) else url


def _send(notifier: Notifier, alert: Alert, context: "Context") -> bool:
    try:
        if isinstance(notifier, BaseNotifier):
            # A notifier renders its fields in place: used again, it would take this message for its template.
            notifier = deepcopy(notifier)
            for field, template in _MAIL_FIELDS.items():
                if field in notifier.template_fields and getattr(notifier, field) is None:
                    setattr(notifier, field, template)
        notifier({**context, "alert": alert})
    except Exception as error:
        name = getattr(notifier, "__name__", type(notifier).__name__)
        log.error("%s did not send %s (%s).", name, alert.title, type(error).__name__)
        return False
    log.info("Sent %s", alert.title)
    return True
