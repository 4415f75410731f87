"""Whether a line at the end of a table is a note. One that could be a row of data is never taken for one."""

import re
from enum import Enum, auto

from airflow_provider_omgov.sources.files.csv.records import extent
from airflow_provider_omgov.sources.files.csv.types import kind_of

_SOURCE = r"(data ?)?sources?|quellen?|fuente|fonte|источник|출처|자료( ?출처)?|出典|出所|資料|(数据|资料)?来源"
_REMARK = (
    r"(foot)?notes?|n\.?b\.?|units?|(last )?updated|generated|exported|stand|anmerkung(en)?|hinweis|notas?|примечание|"
    r"주|주석|참고|비고|단위|注|备注|備考|単位|单位"
)
_COLON = r" ?\d?\)? ?[:\uff1a]"
_CREDIT = re.compile(rf"\s*([※©]|\(\d+ rows?\b|({_SOURCE}){_COLON})", re.IGNORECASE)
_MARK = re.compile(rf"{_CREDIT.pattern}|\s*([#*†]|\(?\d+\) |({_REMARK}){_COLON})", re.IGNORECASE)


class LineKind(Enum):
    ROW = auto()
    EITHER = auto()
    NOTE = auto()


def is_marked(cell: str) -> bool:
    """Whether it starts as notes do: with a sign, a footnote's number, or a label such as `Source:`."""
    return bool(_MARK.match(cell))


def is_comment(cells: list[str]) -> bool:
    """Whether it is `# text` with no delimiter, which cannot be a row of several columns."""
    return len(cells) == 1 and cells[0].startswith("# ")


def is_sentence(cell: str) -> bool:
    words = len(cell.split())
    return words > 5 or (words > 2 and cell.rstrip().endswith("."))


def judge(cells: list[str], *, is_misfit: bool, signs: int, trusts_marks: bool, trusts_prose: bool) -> LineKind:
    """Tell a row from a note: two signs make a note, and one leaves a doubt. `signs` counts those of the line's place.

    `is_misfit` says that it has too few or too many fields for a row. It is then a note, or refused as broken. Marks,
    and prose, mean nothing in a column that holds them.
    """
    first, words = cells[0], len(cells[0].split())
    marks = trusts_marks * (is_marked(first) + bool(_CREDIT.match(first)))
    is_text = all(cell.startswith(" ") for cell in cells[1:] if cell)  # prose, cut at its commas
    is_labelled = marks and (words > 1 or not first.startswith("#"))
    if kind_of(first) or (extent(cells) > 1 and not (is_misfit and (is_labelled or (is_text and words > 2)))):
        return LineKind.ROW
    if is_misfit:
        return LineKind.NOTE if marks or signs or (trusts_prose and is_sentence(first)) else LineKind.ROW
    if not (marks or words > 1):
        return LineKind.ROW
    return (LineKind.ROW, LineKind.EITHER, LineKind.NOTE)[min(signs + marks, 2)]
