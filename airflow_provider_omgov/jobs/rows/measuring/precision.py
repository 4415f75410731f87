"""Notices CSV numbers that have more digits than a double holds, so that they can be measured as decimals."""

import math

import pyarrow as pa
import pyarrow.compute as pc

_SAFE_DIGITS = 15
_DECIMAL_DIGITS = 38
_DOUBLE_DIGITS = 17


class Precision:
    """What one column's numbers need, gathered as they stream by."""

    def __init__(self) -> None:
        self._is_rounded = False
        self._least, self._greatest = math.inf, 0.0

    def add(self, cells: pa.Array, numbers: pa.Array) -> None:
        """`numbers` are the cells' values, as integers or doubles."""
        doubles = numbers.cast(pa.float64(), safe=False)
        sizes = pc.abs(doubles)
        ends = pc.min_max(sizes.filter(pc.greater(sizes, 0))).as_py()
        if ends["max"] is not None:
            self._least, self._greatest = min(self._least, ends["min"]), max(self._greatest, ends["max"])
        if not self._is_rounded and (pc.max(lengths := pc.binary_length(cells)).as_py() or 0) > _SAFE_DIGITS:
            is_long = pc.and_(pc.greater(lengths, _SAFE_DIGITS), pc.is_finite(doubles))
            self._is_rounded = _lose_digits(cells.filter(is_long), doubles.filter(is_long))

    @property
    def scale(self) -> int | None:
        """The scale of the DECIMAL to measure with. None if a double is exact, or if the numbers span too much."""
        if not self._is_rounded or not 0 < self._greatest < math.inf:
            return None
        scale = _DECIMAL_DIGITS - 1 - max(math.ceil(math.log10(self._greatest)), 0)
        return scale if scale >= max(_DOUBLE_DIGITS - math.ceil(math.log10(self._least)), 0) else None


def _lose_digits(cells: pa.Array, doubles: pa.Array) -> bool:
    """Whether a cell has other digits than its double's shortest form. One with an exponent is rounded already."""
    shortest = doubles.cast(pa.string())
    differs = pc.not_equal(cells, shortest)
    cells, shortest = cells.filter(differs), shortest.filter(differs)
    has_exponent = pc.match_substring(pc.ascii_lower(cells), "e")
    return bool(pc.any(pc.and_not(pc.not_equal(_digits(cells), _digits(shortest)), has_exponent)).as_py())


def _digits(numbers: pa.Array) -> pa.Array:
    return pc.utf8_trim(pc.replace_substring_regex(numbers, r"e.*|\D", ""), "0")
