"""What an application may report. The sender and the consumer check a record with the same code."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator
from typing_extensions import Self

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.reporter.envelope import RecordError
from airflow_provider_omgov.spec.edge import kind_and_fqn

MAX_COLUMNS = 2000
MAX_DEPTH = 10
MAX_EDGES = 500
MAX_AHEAD_MS = 5 * 60_000
_EARLIEST = 10**12  # anything less is seconds
_PART = r'(?:"[^"]+"|[^".]+)'


def _without(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if re.search(pattern, text):
            raise ValueError(f"must not {what}")
        return text

    return AfterValidator(check)


_Line = Annotated[str, _without(r"[\x00-\x1f\x7f\x85\u2028\u2029]|\A[\s.]*\Z", "be blank or hold a control character")]
_Name = Annotated[_Line, Field(max_length=256)]
_PlainName = Annotated[_Line, Field(max_length=128), _without(r'::|[>"]', 'hold ::, > or "')]
_Text = Annotated[str, Field(max_length=100_000), _without(r"\x00", "hold NUL")]
_Count = Annotated[int, Field(ge=0, le=2**53)]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class _Record(_Strict):
    at: Annotated[int, Field(lt=2**53)]


class _OfTable(_Record):
    service: _PlainName
    database: _PlainName = "default"
    schema_name: Annotated[_Name, Field(alias="schema")]
    table: _Name


class ReportedColumn(_Strict):
    name: _Name
    type: Annotated[_Line, Field(max_length=4000)]
    description: _Text | None = None
    fields: list["ReportedColumn"] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_distinct("field", (it.name for it in self.fields))
        return self


class TableRecord(_OfTable):
    kind: Literal["table"]
    columns: Annotated[list[ReportedColumn], Field(min_length=1)]
    description: _Text | None = None
    primary_key: Annotated[list[_Name], Field(alias="primaryKey")] = []
    view: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        levels: list[Sequence[ReportedColumn]] = [self.columns]
        while deeper := [field for column in levels[-1] for field in column.fields]:
            levels.append(deeper)
        if len(levels) > MAX_DEPTH:
            raise ValueError(f"its columns are {len(levels)} levels deep, and may be {MAX_DEPTH}")
        if (count := sum(map(len, levels))) > MAX_COLUMNS:
            raise ValueError(f"it has {count:,} columns, nested ones included, and may have {MAX_COLUMNS:,}")
        _check_distinct("column", (it.name for it in self.columns))
        _check_distinct("key column", self.primary_key)
        for name in sorted(set(self.primary_key) - {it.name for it in self.columns}):
            raise ValueError(f'its primaryKey names "{name}", which is none of its columns')
        return self


class TrendRecord(_OfTable):
    kind: Literal["trend"]
    rows: _Count
    bytes: _Count | None = None
    files: _Count | None = None
    partitions: _Count | None = None


class End(_Strict):
    """One end of a reported edge."""

    kind: str
    parts: tuple[str, ...]

    @property
    def service(self) -> str:
        return self.parts[0]

    @classmethod
    def of(cls, text: str) -> "End":
        kind, fqn = kind_and_fqn(text)
        if len(parts := parts_of(fqn)) < 2 or (kind == "table" and len(parts) != 4):
            raise ValueError("an end is service.database.schema.table, or kind:FQN, as in topic:kafka.orders")
        return cls(kind=kind, parts=parts)


class ReportedEdge(_Strict):
    source: Annotated[_Line, Field(max_length=1000)]
    target: Annotated[_Line, Field(max_length=1000)]
    columns: Annotated[dict[_Line, list[_Line]], Field(max_length=MAX_COLUMNS)] = {}
    sql: _Text | None = None

    @property
    def ends(self) -> tuple[End, End]:
        return End.of(self.source), End.of(self.target)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.ends)) == 1:
            raise ValueError("its source and its target are the same")
        return self


class ReportedJob(_Strict):
    service: _PlainName
    name: _Name
    description: _Text | None = None
    url: Annotated[str, Field(max_length=2000, pattern=r"^https?://[!-~]+$")] | None = None


class LineageRecord(_Record):
    kind: Literal["lineage"]
    edges: Annotated[list[ReportedEdge], Field(min_length=1, max_length=MAX_EDGES)]
    job: ReportedJob | None = None


Record = TableRecord | TrendRecord | LineageRecord
_ByKind = Annotated[Record, Field(discriminator="kind")]
_RECORD = TypeAdapter[Record](_ByKind)


def parts_of(fqn: str) -> tuple[str, ...]:
    """The names in an FQN, or none if it is malformed."""
    is_whole = re.fullmatch(rf"{_PART}(?:\.{_PART})*", fqn)
    return tuple(part.strip('"') for part in re.findall(_PART, fqn)) if is_whole else ()


def parse(body: bytes) -> Record:
    try:
        record = _RECORD.validate_json(body)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))[-200:] or "its body"
        words = f"{place}: {first['msg'].removeprefix('Value error, ')[:300]}"
        raise RecordError("".join(it if it.isprintable() else "?" for it in words)) from None
    if record.at < _EARLIEST:
        raise RecordError(f"its time, {record.at}, is not in milliseconds since 1970")
    if (ahead := record.at - now()) > MAX_AHEAD_MS:  # it would outrank every true record until then
        raise RecordError(f"its time is {ahead // 60_000:,} minutes in the future; check the sender's clock")
    return record


def _check_distinct(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f'the {what} "{name}" is given twice')
