"""Reads the arguments of a spec, a dataclass, a class or a function, and lays them out as a table."""

import dataclasses
import inspect
import re
from collections import abc
from collections.abc import Iterable, Mapping
from os import PathLike
from types import NoneType, UnionType
from typing import Annotated, Any, ForwardRef, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined

from airflow_provider_omgov.spec.docstrings import inherited_docstrings

REQUIRED = inspect.Parameter.empty
Links = Mapping[Any, str]
"""For each class that has a section in the reference, a Markdown link to it."""

_PLAIN = {str: "text", PathLike: "text", bool: "boolean", int: "integer", float: "number", Any: "any"}


class Argument(NamedTuple):
    name: str
    type: Any
    default: Any
    meaning: str | None


def arguments_of(thing: Any) -> list[Argument]:
    """What it takes, the required arguments first."""
    if isinstance(thing, type) and issubclass(thing, BaseModel):
        found = [of_field(field.alias or name, field) for name, field in thing.model_fields.items()]
    else:
        found = _of_signature(thing)
    return sorted(found, key=lambda it: it.default is not REQUIRED)


def of_field(name: str, field: FieldInfo) -> Argument:
    default = REQUIRED if field.is_required() else field.get_default(call_default_factory=True)
    return Argument(name, _accepted(field.annotation, field.metadata), default, field.description)


def is_dataclass(thing: Any) -> bool:
    """Whether it is declared as one. Every operator only inherits from one."""
    return isinstance(thing, type) and "__dataclass_fields__" in vars(thing)


def summary_of(thing: Any) -> str:
    """Its docstring, without the parameters."""
    return inspect.cleandoc(thing.__doc__ or "").partition(":param ")[0].strip()


def table(arguments: Iterable[Argument], links: Links, heading: str = "Argument") -> str:
    rows = [f"| {heading} | Type | Default | Meaning |", "|---|---|---|---|"]
    for it in arguments:
        if not it.meaning:
            raise ValueError(f"The argument {it.name} has no description; give it a docstring where it is declared.")
        rows.append(f"| `{it.name}` | {_type_text(it.type, links)} | {_default_text(it.default)} | {it.meaning} |")
    return "\n".join(rows)


def _of_signature(thing: Any) -> list[Argument]:
    meanings = re.findall(r":param (\w+): (.*?)(?=:param |\Z)", thing.__doc__ or "", re.S)
    described = {name: " ".join(text.split()) for name, text in meanings}
    factories = {}
    if is_dataclass(thing):
        described = inherited_docstrings(thing)
        factories = {it.name: it.default_factory for it in dataclasses.fields(thing) if callable(it.default_factory)}
    found = []
    for name, it in inspect.signature(thing).parameters.items():
        if it.kind is not it.VAR_KEYWORD:
            default = factories[name]() if name in factories else it.default
            found.append(Argument(name, it.annotation, default, described.get(name)))
        elif name in described:
            found.append(Argument(f"**{name}", Any, None, described[name]))
    return found


def _accepted(annotation: Any, metadata: Iterable[Any]) -> Any:
    """The type that a user may give, where a reader of the field declares it."""
    given = (it.json_schema_input_type for it in metadata if isinstance(it, BeforeValidator))
    return next((it for it in given if it not in (Any, PydanticUndefined)), annotation)


def _type_text(kind: Any, links: Links) -> str:
    return " or ".join(_choices(kind, links))


def _choices(kind: Any, links: Links) -> list[str]:
    """The forms that a value of this type may have, in words that suit both Python and YAML."""
    origin, inside = get_origin(kind) or kind, get_args(kind)
    if origin is Annotated:
        bounds = [bound for it in inside[1:] if isinstance(it, FieldInfo) for bound in it.metadata]
        least, most = (next((getattr(it, end) for it in bounds if hasattr(it, end)), None) for end in ("ge", "le"))
        return [f"{least} to {most:,}"] if most else _choices(_accepted(inside[0], inside[1:]), links)
    if origin in (Union, UnionType):
        choices = dict.fromkeys(choice for it in inside if it is not NoneType for choice in _choices(it, links))
        is_template = choices.keys() & {"boolean", "integer"}  # these take a text only so that it can be a template
        return [it for it in choices if not (is_template and it == "text")]
    if origin is Literal:
        return [f"`{it}`" for it in inside]
    if origin is tuple and inside[-1] is not ...:
        return ["pair"]
    if origin in (list, tuple, abc.Sequence, dict, abc.Mapping):
        is_dict = origin in (dict, abc.Mapping)
        name, linked = "dict" if is_dict else "list", [it for it in _choices(inside[is_dict], links) if "](" in it]
        return [f"{name} of {' or '.join(linked)}" if linked else name]
    if origin is abc.Callable:
        return ["function"]
    if isinstance(origin, str | ForwardRef):
        return [f"`{getattr(origin, '__forward_arg__', origin)}`"]
    return [links.get(origin) or _PLAIN.get(origin) or f"`{origin.__name__}`"]


def _default_text(default: Any) -> str:
    if default is REQUIRED:
        return "required"
    if default in (None, "", (), [], {}) or callable(default):
        return ""
    return f"`{default}`"
