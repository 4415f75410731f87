"""Fields for a DAG's trigger form, so that one can try the option that an error names without editing the DAG."""

from typing import Any

from airflow.sdk import Param

_SAFETY_SWITCHES = {
    "allow_empty": "Succeed if nothing matches",
    "allow_mass_deletion": "Allow many tables to be soft-deleted at once",
    "force": "Read all again, and skip safety checks",
}
_CSV_OPTIONS = {
    "encoding": ("array", "One a line, such as utf-8 and cp949."),
    "delimiter": ("string", "One character, or the word tab."),
    "quote": ("string", 'The character around cells, or "" if quotes are ordinary text.'),
    "escape": ("string", "One character, usually a single backslash."),
    "comment": ("string", "Lines that start with this are left out."),
    "header_line": ("integer", "Counted from 1; 0 if there is no header."),
    "unit_lines": ("integer", "Lines of units under the header."),
    "footer_lines": ("integer", "Lines of notes or totals at the end."),
    "pad_rows": ("boolean", "Fill short rows with empty cells."),
    "decimal": ("string", "A dot or a comma."),
    "column_names": ("array", "One a line, in place of the header's."),
    "column_types": ("object", 'Such as {"zip": "STRING"}'),
    "folders": ("array", "Globs on folders whose part files make one table."),
    "include": ("array", "Globs on the files to take."),
    "exclude": ("array", "Globs on the files to leave out."),
}
_TEMPLATES = {"array": "{{ params.%s or [] }}", "object": "{{ params.%s or {} }}"}


def safety_params(*names: str) -> dict[str, Param]:
    """A switch, off by default, for each of these: `allow_empty`, `allow_mass_deletion` or `force`."""
    return {
        name: Param(False, type="boolean", title=_SAFETY_SWITCHES[name], description=name, section="Safety checks")
        for name in names
    }


def csv_params(section: str = "CSV options", **defaults: Any) -> dict[str, Param]:
    """A field for each option of `CsvSource`, under the option's own name. An empty one leaves it unset."""
    if unknown := defaults.keys() - _CSV_OPTIONS.keys():
        raise TypeError(f"CsvSource has no option {min(unknown)}")
    return {
        name: Param(
            defaults.get(name, False if kind == "boolean" else None),
            type=kind if kind == "boolean" else [kind, "null"],
            title=name,
            description=description,
            section=section,
        )
        for name, (kind, description) in _CSV_OPTIONS.items()
    }


def csv_templates() -> dict[str, Any]:
    """The arguments with which a `CsvSource` takes its options from the fields of `csv_params`."""
    templates = {name: _TEMPLATES.get(kind, "{{ params.%s }}") % name for name, (kind, _) in _CSV_OPTIONS.items()}
    # A form has no empty text, so it takes the two quotes that an error shows.
    return templates | {"quote": """{{ '' if params.quote == '""' else params.quote }}"""}
