"""Says which declared values were not written because somebody else's stay."""

from collections import defaultdict

from airflow_provider_omgov.engine.provenance.rule import who
from airflow_provider_omgov.engine.provenance.values import ClaimedField
from airflow_provider_omgov.engine.summaries import listed


class Refusals:
    """One entity's fields that keep another's value. `overwrite_option` is how the user would ask to replace it."""

    def __init__(self, overwrite_option: str) -> None:
        self._hint = f" ({overwrite_option} replaces that)"
        self._fields: dict[tuple[str, str], list[str]] = defaultdict(list)

    def add(self, field: ClaimedField, words: str, *, overwrite: bool) -> None:
        self._fields[who(field.holders()), "" if overwrite else self._hint].append(words)

    def remarks(self) -> list[str]:
        return [f"kept the {listed(words)} that {holder} set{hint}" for (holder, hint), words in self._fields.items()]
