"""An element's `quality` rules."""

import re
from typing import Any

from sqlglot import exp

from airflow_provider_omgov.jobs.rows.filters import allowed_sql
from airflow_provider_omgov.jobs.rows.filters.allowed_sql import THIS, RefusedSqlError
from airflow_provider_omgov.jobs.rows.quality.odcs.comparisons import expectation_in, query_test
from airflow_provider_omgov.jobs.rows.quality.odcs.document import FilePart
from airflow_provider_omgov.jobs.rows.quality.odcs.draft import CannotCheck, ContractDraft, Path, Test, column_sql, slug
from airflow_provider_omgov.jobs.rows.quality.odcs.metrics import metric_test

_WARNINGS = ("info", "warn", "warning")
_TYPE_BY_KEY = {"metric": "library", "rule": "library", "query": "sql", "engine": "custom"}
_SECOND_KINDS = {("invalidValues", "columnValuesToMatchRegex"): "_pattern", ("rowCount", "tableCustomSQLQuery"): "_sql"}
_OBJECT = r"\$?\{(?:object|table)\}"
_PROPERTY = r"\$?\{(?:property|column)\}"
_TOKEN = re.compile(
    rf"""(?P<object>{_OBJECT}|"{_OBJECT}")|(?P<property>{_PROPERTY}|"{_PROPERTY}")"""
    r"""|(?P<text>'[^']*')|"[^"]*"|--[^\n]*|/\*.*?(?:\*/|\Z)|(?P<other>\$?\{\w+\})|(?P<end>;)""",
    re.DOTALL,
)


def add_rules(draft: ContractDraft, element: FilePart[Any], path: Path) -> None:
    for rule in element["quality"]:
        kind = rule["type"].word or next((it for key, it in _TYPE_BY_KEY.items() if rule[key]), "text")
        name, label = (rule["id"] or rule["name"]).text, (rule["metric"] or rule["rule"]).text or kind
        try:
            test = _test(draft, element, rule, path, kind)
        except CannotCheck as reason:
            draft.leave_unchecked(rule, path, slug(name or label), str(reason))
        else:
            is_warning = rule["severity"].word in _WARNINGS
            words = rule["description"].text or (f"Expects {label} {test.expected}" if test.expected else None)
            # A stored test cannot change its kind, so the name tells apart the two that a metric can become.
            label += _SECOND_KINDS.get((label, test.kind), "")
            draft.add(test, path, label, name=name, description=words, warn=is_warning)
        draft.documentation.update(key for key in ("schedule", "businessImpact") if rule[key])


def _test(draft: ContractDraft, element: FilePart[Any], rule: FilePart[Any], path: Path, kind: str) -> Test:
    if rule["query"] and (rule["metric"] or rule["rule"]):
        raise rule.refusal("the rule has both a metric and a query; make two rules of it")
    if kind == "library":
        return metric_test(draft, element, rule, path)
    if kind == "sql":
        return _sql_test(draft, rule, path)
    if kind == "text":
        raise CannotCheck("it is only in words")
    if kind == "custom":
        raise CannotCheck(f"it is for {rule['engine'].text or 'another tool'}")
    raise rule["type"].refusal(f'"{kind}" is no type of rule; use library, sql, text or custom')


def _sql_test(draft: ContractDraft, rule: FilePart[Any], path: Path) -> Test:
    if not (rule["query"] and (expected := expectation_in(rule))):
        raise rule.refusal("a SQL rule needs a query and an operator; give it both, as with mustBe: 0")
    query = _filled_in(rule["query"], draft.table, path)
    try:
        tree = allowed_sql.parse(query)
    except RefusedSqlError as error:
        raise CannotCheck(str(error)) from None
    if not isinstance(tree, exp.Query) or len(tree.selects) != 1 or tree.is_star:
        raise rule["query"].refusal("the query must be a SELECT of one value; start it as in SELECT count(*)")
    own = {THIS, draft.table.lower(), draft.table.lower().rpartition(".")[2]}
    own |= {it.alias.lower() for it in tree.find_all(exp.CTE)}
    if other := next((it.name for it in tree.find_all(exp.Table) if it.name and it.name.lower() not in own), None):
        raise CannotCheck(f'its query reads "{other}", and may read only its own table')
    return query_test(query, expected)


def _filled_in(query: FilePart[Any], table: str, path: Path) -> str:
    """The query without its placeholders and its semicolon. Whatever a name holds, it stays a name or a text."""

    def column() -> Path:
        if not path:
            raise query.refusal("the query names a property, but its rule is the object's; move it to the property")
        return path

    def inside_text(found: re.Match[str]) -> str:
        return (table if found[1] else ".".join(column())).replace("'", "''")

    def fill(found: re.Match[str]) -> str:
        if found["other"]:
            raise CannotCheck(f"its query has {found['other']}, which is no placeholder of the standard")
        if found["text"]:
            return re.sub(f"({_OBJECT})|{_PROPERTY}", inside_text, found["text"])
        if found["end"]:
            return "" if re.fullmatch(r"(\s|;|--.*\n)*", f"{found.string[found.end() :]}\n") else ";"
        return THIS if found["object"] else column_sql(column()) if found["property"] else found[0]

    if len(query.text) > allowed_sql.MAX_LENGTH:
        raise CannotCheck(f"its query is longer than {allowed_sql.MAX_LENGTH:,} characters")
    return _TOKEN.sub(fill, query.text).strip()
