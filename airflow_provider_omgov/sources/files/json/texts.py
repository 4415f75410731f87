"""Texts that stand for something else: ISO dates, and the columns that `column_types` names."""

import re
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from airflow_provider_omgov.sources.files.json.values import MisfitError

_LOCAL, _ZONED = pa.timestamp("us"), pa.timestamp("us", "UTC")
GIVEN_TYPES = {
    **{"INT": pa.int64(), "FLOAT": pa.float64(), "BOOLEAN": pa.bool_()},
    **{"DATETIME": _ZONED, "TIME": pa.time64("us"), "STRING": pa.string()},
}
_DATE, _CLOCK, _ZONE = r"\d{4}-\d\d-\d\d", r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?", r"(Z| UTC| ?[-+]\d\d(:?\d\d)?)"
_FORMS = {
    pa.date32(): re.compile(_DATE),
    _LOCAL: re.compile(f"{_DATE}({_CLOCK})?"),
    _ZONED: re.compile(f"{_DATE}({_CLOCK}{_ZONE}?)?"),
}
_REWRITES = {  # to the forms that Arrow reads
    r"(\.\d{6})\d+": r"\1",
    f"^({_DATE})$": r"\1T00:00",
    " UTC$": "Z",
    r" ([-+][\d:]+)$": r"\1",
}


def moment_type(texts: Sequence[str]) -> pa.DataType | None:
    """The type of texts that are all ISO dates or timestamps, or empty."""
    texts = list(filter(None, texts))
    if texts and (kind := next((kind for kind, form in _FORMS.items() if all(map(form.fullmatch, texts))), None)):
        with suppress(MisfitError):  # such as 0000-00-00
            return as_meant(pa.array(texts, pa.string()), kind).type
    return None


def as_meant(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Parse the texts, at any depth, for which `kind` has another type."""
    if array.type == kind:
        return array
    if types.is_string(array.type):
        return _parsed(array, kind)
    nulls = array.is_null()
    if types.is_struct(kind):
        fields = [as_meant(values, it.type) for values, it in zip(array.flatten(), kind, strict=True)]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=nulls)
    array = pa.concat_arrays([array])  # a slice shares its parent's members
    if types.is_map(kind):
        return pa.MapArray.from_arrays(array.offsets, array.keys, as_meant(array.items, kind.item_type), mask=nulls)
    return pa.ListArray.from_arrays(array.offsets, as_meant(array.values, kind.value_type), mask=nulls)


def _parsed(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    try:
        if not types.is_time(kind):
            with suppress(pa.ArrowInvalid):
                return texts.cast(kind)
        texts = pc.if_else(pc.equal(texts, ""), None, texts)  # as an empty cell of a CSV file
        if types.is_time(kind):
            return _parsed(pc.binary_join_element_wise("1970-01-01T", texts, ""), _LOCAL).cast(kind)
        if types.is_timestamp(kind):
            for old, new in (_REWRITES | ({f"({_CLOCK})$": r"\1Z"} if kind.tz else {})).items():
                texts = pc.replace_substring_regex(texts, old, new)
        return texts.cast(kind)
    except pa.ArrowInvalid:
        raise MisfitError("a value of another form") from None
