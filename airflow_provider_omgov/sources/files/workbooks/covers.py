"""Tells a cover or a list of contents from a table. Its first row would become the names of columns."""

import re
from collections.abc import Sequence
from itertools import groupby

from airflow_provider_omgov.sources.files.csv.body import is_sentence
from airflow_provider_omgov.sources.files.csv.types import kind_of
from airflow_provider_omgov.sources.files.workbooks.decoding.sheets import SheetRow

_COVER = re.compile(
    r"cover( ?(page|sheet))?|title( ?page)?|about|read ?me|info(rmation)?|meta(data)?|deckblatt|portada|"
    r"표지|개요|문서 ?정보|表紙|封面",
    re.IGNORECASE,
)
_PROPERTY = re.compile(
    r".*(\bby|\bon|\bfor|[:\uff1a])|(\w+ )?(author|owner|contact|title|subject|date|version|revision|status|source|"
    r"period|project|client|customer|company|department|team|name|e-?mail|phone|reviewer|approver|created|updated)|"
    r"autor|auteur|titel|titre|datum|fecha|作成[者日]|担当者?|作者|日期|"
    r"(작성|담당|검토|승인) ?(자|일자?|부서)|제목|부서|버전|연락처",
    re.IGNORECASE,
)
"""Matches what a cover says of its document."""
_HEADING = re.compile(
    r"(\w+[ _])?(value|description|meaning|definition|type|label)s?|wert|valeur|valor|값|내용|설명|[値值]",
    re.IGNORECASE,
)


def _texts(rows: Sequence[SheetRow]) -> list[list[str]]:
    return [[cell.strip() for cell in row.cells if cell.strip()] for row in rows]


def is_cover(name: str, rows: Sequence[SheetRow]) -> bool:
    """Whether a short sheet has only lines of text and labelled values."""
    texts = _texts(rows)
    if _lists_properties(name, [it for it in texts if len(it) > 1]):
        return True
    wide = [len(it) > 1 and not (len(it) == 2 and it[0].endswith((":", "\uff1a"))) for it in texts]
    if sum(wide) > 1 or any(is_wide and len(it) > 2 for is_wide, it in zip(wide, texts, strict=True)):
        return False
    if (wide[0] and len(rows) > 1 and rows[1].line == rows[0].line + 1) or wide == [True]:
        return False
    # A list of one column is a run with no gap: a name above anything, or short cells that make up most of the sheet.
    runs = ([texts[i] for i in run] for _, run in groupby(range(len(rows)), lambda i: rows[i].line - i))
    longest = max(runs, key=len)
    if len(longest) == len(rows) > 2 and max(map(len, texts)) == 1 and len(texts[0][0].split()) < 3:
        return bool(_COVER.fullmatch(name.strip()))
    short = sum(len(it) == 1 and not is_sentence(it[0]) for it in longest)
    return short < 2 or 2 * short <= len(rows)


def _lists_properties(name: str, pairs: list[list[str]]) -> bool:
    """Whether the rows are labels with their values, such as `Author` and `Ann Lee`, with no header above them."""
    if not pairs or max(map(len, pairs)) > 4 or 2 * sum(len(it) % 2 for it in pairs) > len(pairs):
        return False
    first, *others = (bool(_PROPERTY.fullmatch(it[0])) for it in pairs)
    if _HEADING.fullmatch(pairs[0][1]) or _PROPERTY.fullmatch(pairs[0][1]):
        return False
    if len(others) > 1 and all(kind_of(it[1]) == "NUMBER" for it in pairs[1:]):  # a count of each status, say
        return False
    if _COVER.fullmatch(name.strip()):
        return True
    wide = [it for it in pairs if len(it) > 2]
    if len(wide) > 2 and 2 * sum(bool(_PROPERTY.fullmatch(it[0])) for it in wide) < len(wide):  # a table follows
        return False
    if not wide and {None, "NUMBER", "DATETIME"} <= {kind_of(it[1]) for it in pairs[1:]}:  # a form, in any language
        return True
    labels = {it[0] for it, is_label in zip(pairs[1:], others, strict=True) if is_label}
    if not others:
        return first and len(pairs[0]) == 2
    return (first and 4 * len(labels) >= len(others)) or len(labels) >= max(2, len(others) * 2 / 3)


def starts_as_prose(top: Sequence[SheetRow]) -> bool:
    """Whether a long sheet has only lines of text. A column of sentences would have a name above it."""
    texts = _texts(top)
    return is_cover("", top) and max(map(len, texts)) == 1 and is_sentence(texts[0][0])


def may_be_cover(rows: Sequence[SheetRow]) -> bool:
    """Whether a short sheet is a title above lines and pairs, mostly of words, as a list of contents is."""
    title, *texts = _texts(rows)
    values = sum(bool(kind_of(it[-1])) or "@" in it[-1] for it in texts)
    return len(title) == 1 and all(len(it) <= 2 for it in texts) and 2 * values <= len(rows)
