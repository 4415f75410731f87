"""The YAML and CSV files that tasks take as input."""

import logging
from collections.abc import Mapping
from typing import Any

import yaml

from airflow_provider_omgov.model.errors import ConfigurationError, SourceError
from airflow_provider_omgov.readers.csv import SmallFile, read_small_file

log = logging.getLogger(__name__)


class _TextLoader(yaml.BaseLoader):
    """Every value stays text, so that the column `no` is not false. A repeated key would silently hide the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f'"{key.value}" is given twice', problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(data: bytes, file: str) -> Any:
    try:
        return yaml.load(data, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigurationError(f"{file}, line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise ConfigurationError(f"{file} is not UTF-8 text; save it as that") from None


def read_csv(data: bytes, file: str, options: Mapping[str, Any]) -> SmallFile:
    try:
        # A row with few fields looks like a note, so none is taken for one, and short rows are fine.
        table = read_small_file(data, file, **{"footer_lines": 0, "pad_rows": True, **options})
    except SourceError as error:
        raise ConfigurationError(f"{error} (such options go in csv_options)") from None
    except TypeError:
        raise ConfigurationError("csv_options takes those of CsvSource, such as encoding and delimiter") from None
    log.info("Read %s: %s", file, table.detected)
    return table
