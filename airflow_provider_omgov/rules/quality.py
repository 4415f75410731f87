"""Reads a rule set's `tests` and `contracts`. It is imported only for a set that has some, as it loads DuckDB."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.rows.quality.contract_files import read_contracts as read_contract_file
from airflow_provider_omgov.jobs.rows.quality.declarations import checked
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotRun, Parameters
from airflow_provider_omgov.jobs.rows.quality.promises import Contract
from airflow_provider_omgov.rules.entries import FileEntry
from airflow_provider_omgov.rules.files import RulesFolder
from airflow_provider_omgov.rules.named_files import NamedFile, read_named
from airflow_provider_omgov.spec.quality import QualityTest

SourceFinder = Callable[[FileEntry, str], str | None]
"""Gives the key of the source that has an entry's table, or notes why it cannot."""
_ON_TIMES_TOO = tuple(f"columnValue{it}ToBeBetween" for it in ("s", "Min", "Max", "Mean", "Median"))
_READERS: dict[str, Callable[[Parameters, str], Any]] = {
    **dict.fromkeys(("value", "columnCount", "missingCountValue", "rangeInterval", "threshold"), Parameters.number),
    **dict.fromkeys(("allowedValues", "forbiddenValues", "missingValueMatch"), Parameters.values),
    **dict.fromkeys(("ordered", "matchEnum"), Parameters.flag),
}


def read_tests(entries: list[FileEntry], source_of: SourceFinder) -> Iterator[tuple[str, QualityTest]]:
    """Each test that is right, with the key of its source."""
    firsts: dict[tuple[Any, ...], FileEntry] = {}
    for entry in entries:
        test = QualityTest(**{name: it for name, it in entry.value.items() if name != "source"})
        key = source_of(entry, test.table)
        with entry.checking():
            _check_parameters(named := checked(test))
            if key and (first := firsts.setdefault((key, test.table, test.column, named.name), entry)) is not entry:
                entry.refuse(f"repeats the test of {first.place}; remove one, or give one a name")
            elif key:
                yield key, test


def read_contracts(
    entries: list[FileEntry], source_of: SourceFinder, folder: RulesFolder, accepted: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, str]]:
    """The address of each contract that is right, with the key of its source. `accepted` is by that key too."""
    firsts: dict[tuple[str, str], FileEntry] = {}
    for entry in entries:
        if not (file := read_named(entry, folder)):
            continue
        with file.checking():
            contracts = read_contract_file(file.data, file.name, _check_parameters)
            if not (key := source_of(entry, contracts[0].place)):
                continue
            for contract in contracts:
                if (first := firsts.setdefault((key, contract.place), entry)) is not entry:
                    entry.refuse(f'is a second contract for "{contract.place}", after {first.place}; remove one')
                if key in accepted:
                    _refuse_unchecked(contract, file, key, accepted[key])
            yield key, file.address


def _refuse_unchecked(contract: Contract, file: NamedFile, source: str, accepted: Sequence[str]) -> None:
    """Note each promise for which the task would be sure to fail."""
    for it in contract.unchecked:
        if not (it.is_of_text or it.is_accepted(accepted)):
            step = f"change it, or list it in sources.{source}.test.accept_unchecked"
            file.problems.add(file.name, it.line, f"{it.name} cannot be checked, as {it.reason}; {step}")


def _check_parameters(test: QualityTest, where: str = "") -> None:
    """Refuse values with which a checked test could run on no column at all."""
    parameters = Parameters(test.parameters)
    try:
        for name in sorted(_READERS.keys() & test.parameters):
            _READERS[name](parameters, name)
        if test.test.endswith("Between"):
            _check_bounds(test, parameters)
    except CannotRun as error:
        problem = f"the test {test.name} of {test.table} cannot run: {error}; correct it"
        raise ConfigurationError(where + problem) from None


def _check_bounds(test: QualityTest, parameters: Parameters) -> None:
    low, high = DEFINITIONS[test.test].parameters[:2]
    for kind in ("moment", "time") if test.test in _ON_TIMES_TOO else ():
        with suppress(CannotRun):
            parameters.bounds(low, high, kind)
            return
    try:
        parameters.bounds(low, high)
    except CannotRun:
        if test.test in _ON_TIMES_TOO:
            raise CannotRun(f"{low} and {high} must be numbers, dates or times, with the lower one in {low}") from None
        raise
