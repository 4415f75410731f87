"""The base classes of the models that requests and replies are made of."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel
from typing_extensions import Self


class Wire(BaseModel):
    """Part of a request or a reply. Unknown fields and values are kept, so that a newer server's pass through.

    A model that is made for every table gives its lists and dicts a `default_factory`: copying a default is slow.
    """

    model_config = ConfigDict(
        extra="allow", alias_generator=to_camel, validate_by_name=True, hide_input_in_errors=True, defer_build=True
    )

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_defaults=True)

    def clone(self) -> Self:
        return self.model_validate(self.as_json())  # several times quicker than a deep copy


class Entity(Wire):
    """What the server keeps of every entity. One that is not stored yet has no id."""

    id: str = ""
    name: str
    version: float = 0
    updated_at: int = 0
    deleted: bool = False


class Ref(Wire):
    id: str
    type: str
    name: str | None = None
    display_name: str | None = None
    fully_qualified_name: str | None = None
    inherited: bool = False
    deleted: bool = False

    def bare(self) -> dict[str, str]:
        return {"id": self.id, "type": self.type}


_Model = TypeVar("_Model", bound=Wire)


def edited(model: _Model, edit: Callable[[_Model], object]) -> _Model:
    """Return a copy of the model, as `edit` leaves it."""
    edit(draft := model.clone())
    return draft
