"""From a YAML file's content to a checked model."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean


class Document(BaseModel):
    """A part of a YAML file. An unknown key is refused: ignored, it would be a test that silently is not run."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("it must be made of `key: value` lines")
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given.keys() - known:
            raise ValueError(f'"{key}" is not one of {", ".join(known)}{did_you_mean(str(key), known)}')
        return {key: value for key, value in given.items() if value not in (None, "")}


_Document = TypeVar("_Document", bound=Document)


def validated(model: type[_Document], content: Any, file: str) -> _Document:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        faults = (
            " ".join(f"#{step + 1}" if isinstance(step, int) else step for step in fault["loc"])
            + f": {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        raise ConfigurationError(f"{file}: {'; '.join(fault.removeprefix(': ') for fault in faults)}.") from None
