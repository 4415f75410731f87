"""From a YAML file's bytes to a checked model."""

from io import BytesIO
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from airflow_provider_omgov.model.errors import ConfigurationError, SourceError
from airflow_provider_omgov.model.suggestions import did_you_mean
from airflow_provider_omgov.readers.csv.text import Text


class Document(BaseModel):
    """A key that is not known is refused: ignored, it would be a test that silently is not run."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("it must be made of `key: value` lines")
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given.keys() - known:
            raise ValueError(f'"{key}" is not one of {", ".join(known)}{did_you_mean(str(key), known)}')
        return {key: value for key, value in given.items() if value is not None}


class _Loader(yaml.SafeLoader):
    """Leaves scalars as they are written. YAML would make the country NO false, and the code 010 eight."""

    yaml_implicit_resolvers = {
        first: [it for it in resolvers if it[0].endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:  # the second would silently replace the first
                    raise yaml.MarkedYAMLError(problem=f'"{key.value}" is given twice', problem_mark=key.start_mark)
                seen.add(key.value)
        return node


_Document = TypeVar("_Document", bound=Document)


def parse(data: bytes, file: str) -> Any:
    try:
        text = "".join(Text(BytesIO(data), None).all_lines())
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        is_unseen = "\t" in text or "\xa0" in text
        advice = "replace its tabs and no-break spaces with spaces" if is_unseen else "correct its YAML"
        raise ConfigurationError(f"{file}{line}: {error.problem}; {advice}.") from None
    except (yaml.YAMLError, SourceError):
        raise ConfigurationError(f"{file} is not a text file; save it as UTF-8.") from None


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
