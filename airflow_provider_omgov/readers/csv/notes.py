"""Whether a line at the end of a table is a note. One that could be a row of data is never taken for one."""

import re
from enum import Enum, auto

from airflow_provider_omgov.readers.csv.records import extent
from airflow_provider_omgov.readers.csv.types import kind_of

_SOURCE = r"(data ?)?sources?|quellen?|fuente|fonte|источник|출처|자료( ?출처)?|出典|出所|資料|(数据|资料)?来源"
_REMARK = (
    r"(foot)?notes?|n\.?b\.?|units?|(last )?updated|generated|exported|stand|anmerkung(en)?|hinweis|notas?|примечание|"
    r"주|주석|참고|비고|단위|注|备注|備考|単位|单位"
)
_COLON = r" ?\d?\)? ?[:\uff1a]"
_CREDIT = re.compile(rf"\s*([※©]|\(\d+ rows?\b|({_SOURCE}){_COLON})", re.IGNORECASE)
_MARK = re.compile(rf"{_CREDIT.pattern}|\s*([#*†]|\(?\d+\) |({_REMARK}){_COLON})", re.IGNORECASE)


class Verdict(Enum):
    ROW = auto()
    EITHER = auto()
    NOTE = auto()


def is_marked(cell: str) -> bool:
    """Whether it starts as notes do: with a sign, a footnote's number, or a label such as `Source:`."""
    return bool(_MARK.match(cell))


def is_comment(cells: list[str]) -> bool:
    """Whether it is `# text` with no delimiter, which cannot be a row of several columns."""
    return len(cells) == 1 and cells[0].startswith("# ")


def judge(cells: list[str], *, is_misfit: bool, signs: int, trusts_marks: bool) -> Verdict:
    """Two signs make a note, and one makes a doubt. `signs` counts those that the line's place gives.

    `is_misfit` says that it has too few or too many fields for a row. Marks mean nothing in a column full of them.
    """
    first, words = cells[0], len(cells[0].split())
    marks = trusts_marks * (is_marked(first) + bool(_CREDIT.match(first)))
    if extent(cells) > 1 and not (is_misfit and (marks or (words > 2 and not any(map(kind_of, cells))))):
        return Verdict.ROW
    if is_misfit:  # it is refused as a broken row if it is no note
        is_sentence = words > 5 or (words > 2 and first.rstrip().endswith("."))
        return Verdict.NOTE if marks or signs or is_sentence else Verdict.ROW
    if kind_of(first) or not (marks or words > 1):
        return Verdict.ROW
    return (Verdict.ROW, Verdict.EITHER, Verdict.NOTE)[min(signs + marks, 2)]
