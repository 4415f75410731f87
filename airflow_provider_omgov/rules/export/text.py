"""YAML that people can read and that reads back unchanged, and names that any file system takes."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import yaml

from airflow_provider_omgov.common.digest import digest

_LONGEST_NAME = 60
"""Characters. One takes up to four bytes, and a file's name may have 255."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Lines stay lines. A text with an invisible character gets escapes, as YAML would take some for line ends."""
        is_visible = data.replace("\n", "").isprintable()
        style = '"' if not is_visible else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_list(self, data: Iterable[Any]) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=True)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)


def as_yaml(sections: dict[str, Any]) -> str:
    """The sections that are not empty, with a blank line between them."""
    parts = ({key: value} for key, value in sections.items() if value)
    return "\n".join(yaml.dump(it, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=2**30) for it in parts)


def file_names(subjects: Iterable[str]) -> dict[str, str]:
    """A name without an ending for each subject. One that had to change much, or is like another, gets a digest."""
    stems = {it: re.sub(r"[^\w-]+", "-", normalize("NFC", it)).strip("-")[:_LONGEST_NAME] for it in sorted(subjects)}
    uses = Counter(map(str.casefold, stems.values()))
    is_plain = {it: uses[stem.casefold()] == 1 and stem == it.replace(".", "-") for it, stem in stems.items()}
    return {it: stem if is_plain[it] else f"{stem}~{digest(it, length=6)}" for it, stem in stems.items()}
