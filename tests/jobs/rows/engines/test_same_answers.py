"""Every metric and kind of test gives the same answer on a real Spark as on DuckDB."""

import json
import re
from dataclasses import replace

import pytest

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.jobs.rows.filters import allowed_sql
from airflow_provider_omgov.jobs.rows.masking.cells import mask_columns
from airflow_provider_omgov.jobs.rows.measuring.metrics import profile_columns
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.dimensions import with_dimensions
from airflow_provider_omgov.jobs.rows.quality.parameters import Parameters
from airflow_provider_omgov.jobs.rows.quality.suite import QualityCheck
from airflow_provider_omgov.spec.quality import QualityTest
from tests.jobs.rows.engines.support import NOTHING_SENSITIVE, ODD_TEXTS, differences, random_table, subject

pytestmark = pytest.mark.stack

UNSEARCHED = replace(NOTHING_SENSITIVE, cleared=frozenset({""}))  # a large mean may look like a card number
ROWS = {0: 48, 1: 300}
NUMBERS = ("small", "big", "single", "real", "wild", "price", "exact", "place.geo.lat", "nothing")
MOMENTS = ("day", "naive", "at")
PATTERNS = [
    *("^a", "c$", "a.b", "(?s)a.b", "(?i)^é$", r"^\d+$", r"^\w+$", r"\s", r"[^\S]", r"\ba\b", r"a\B", r"^\pL+$"),
    *(
        r"\p{Hangul}",
        "[[:upper:]]",
        "[a&&b]",
        "[[a]",
        "[]a]",
        "x{2",
        "^.$",
        r"\Q${\E",
        "(?P<x>a|b){2}",
        r"\\",
        "'",
        r"\v",
    ),
]
SETS = {
    **{"small": ["7", "1.5", "x"], "big": [2**53 + 1], "single": ["0.1"], "real": ["0", "1e-7"], "wild": ["inf"]},
    **{"price": ["0.50", None], "exact": ["1e-9"], "text": ODD_TEXTS[1::2], "flag": ["TRUE"], "day": ["2024-02-29"]},
    **{"naive": ["1969-12-31 23:59:59.999999"], "at": ["1970-01-01T09:00:00+09:00"]},
}
CASES = [
    ("tableRowCountToEqual", "", 48),
    ("tableRowCountToBeBetween", "", 100, 400),
    ("tableColumnCountToEqual", "", 21),
    ("tableColumnCountToBeBetween", "", 1, 5),
    ("tableColumnNameToExist", "", "day"),
    ("tableColumnToMatchSet", "", "id,day"),
    *(("tableRowInsertedCountToBeBetween", "", 1, 9, "at", unit, 2) for unit in ("HOUR", "DAY")),
    ("tableCustomSQLQuery", "", "SELECT count(*) FROM sales.t WHERE small > 3", "COUNT"),
    *(("columnValuesToBeNotNull", it) for it in ("id", "real", "text", "tags", "place", "place.Zip", "Odd `name`")),
    *(("columnValuesToBeUnique", it) for it in ("id", "big", "real", "exact", "text", "naive", "bytes", "place")),
    *(("columnValuesToBeBetween", it, -2.5, 0.1) for it in NUMBERS),
    ("columnValuesToBeBetween", "big", 2**53 + 1, 10**30),
    *(("columnValuesToBeBetween", it, "1970-01-01", "2024-02-29T08:00+09:00") for it in MOMENTS),
    *(
        ("columnValueLengthsToBeBetween", it, 1, 5)
        for it in ("text", "small", "price", "share", "exact", "flag", "day")
    ),
    *(("columnValuesToBeInSet", it, json.dumps(values), "true") for it, values in SETS.items()),
    ("columnValuesToBeInSet", "kind", '["a"]'),
    ("columnValuesToBeNotInSet", "text", json.dumps(ODD_TEXTS[::2])),
    ("columnValuesToBeNotInSet", "small", '["1,000"]'),
    *(("columnValuesToMatchRegex", "text", it) for it in PATTERNS),
    *(("columnValuesToNotMatchRegex", it, "[5t]") for it in ("text", "price", "flag", "day")),
    *(("columnValuesMissingCount", it, 0) for it in ("real", "tags", "at", "bytes")),
    ("columnValuesMissingCount", "text", 0, '["NULL"]'),
    *(("columnValuesSumToBeBetween", it, 0, 1000) for it in NUMBERS),
    *((f"columnValue{of}ToBeBetween", it, 0, 9) for of in ("Min", "Max", "Mean", "Median", "StdDev") for it in NUMBERS),
    *((f"columnValue{of}ToBeBetween", it, "1970-01-01") for of in ("Min", "Max") for it in MOMENTS),
    *((f"columnValue{of}ToBeBetween", "text", 1, 3) for of in ("Mean", "Median")),
]
CONDITIONS = re.split(
    r"; |\n",
    r"""
small / 2 = 3.5; small // 2 = -3; small % 3 = -1; -small > 3; abs(real) < 50; real > 0; isinf(wild); wild > 1e300
single = 0.1; round(real) = 3; round(price, 1) = 0.5; floor(real) = 2; ceil(price) = 1; sign(real) = -1
sqrt(abs(small)) > 2; pow(small, 2) > 50; ln(id + 1) > 2; exp(small) > 9; greatest(small, place."Zip") > 3
least(small, real) < 0; round(real)::INT % 2 = 1; price::BIGINT % 2 = 0
try_cast(text AS INT) = 12; try_cast(text AS DECIMAL(9, 2)) = 12; small::TEXT = '7'
price::DOUBLE > 1; text LIKE 'a%'; text LIKE '%\%'; text LIKE 'a_b'; text LIKE '%!%' ESCAPE '!'; text ILIKE 'a%'
text NOT LIKE '%\'; text > 'a'; text IN ('a', 'it''s', NULL); text IS DISTINCT FROM 'a'; lower(text) = 'é'
upper(text) = 'A'; length(text) = 1; trim(text) = 'a'; ltrim(text, 'a') = 'bc'; substring(text, 2, 1) = 'b'
left(text, 1) = 'a'; right(text, 1) = 'b'; starts_with(text, 'a'); ends_with(text, 'b'); contains(text, 'b')
strpos(text, 'b') = 2; split_part(text, ' ', 2) = ''; text || kind > 'b'; concat(text, kind) > 'b'
concat_ws('-', text, kind) > 'b'; regexp_matches(text, 'c$'); regexp_full_match(text, 'a|abc'); array_length(tags) = 0
array_contains(tags, 'a'); flag; NOT flag; flag IS NOT TRUE; coalesce(small, 0) = 0; nullif(small, 7) IS NULL
if(flag, 1, 2) = 2; day > DATE '2000-01-01'; "at" >= TIMESTAMP '1970-01-01 00:00:01'; naive < DATE '1970-01-01'
"at"::DATE = DATE '1970-01-01'; year(day) > 2000; quarter(day) = 1; month(naive) = 12; day(naive) = 31; hour("at") < 9
minute(naive) > 30; second(naive) = 59; dayofweek(day) = 4; extract(dow FROM day) = 4; extract(week FROM day) < 9
extract(second FROM naive) = 59; extract(year FROM day) > 2000; date_trunc('month', naive) = DATE '1969-12-01'
date_trunc('week', naive) = DATE '1969-12-29'; naive + INTERVAL 1 DAY > DATE '1970-01-02'
naive - INTERVAL 1 MONTH < DATE '1969-12-01'; day - INTERVAL 1 DAY = DATE '2024-02-28'
date_diff('day', naive, TIMESTAMP '1970-01-01') = 1; date_diff('month', DATE '2024-01-31', day) = 1
NOT coalesce(flag, true)
""".strip(),
)
VALUES = re.split(
    r"; |\n",
    r"""
substring(text, small // 3, small % 4); substring(text, small // 3); substring(text, 0, 2); left(text, small // 3)
right(text, small // 3); trim(text); rtrim(text); array_contains(tags, 'a'); isnan(real); (price * 2)::TEXT
concat(small, kind, flag); concat_ws('-', small, kind); avg(price) OVER (); regexp_extract(text, 'b+')
regexp_extract(text, '(?i)(?P<x>A)(b)?', 2); regexp_replace(text, 'a|b', '2'); regexp_replace(text, '[^0-9]', '', 'g')
regexp_replace(text, 'b*', '-', 'g'); regexp_replace(text, '(?i)(A)(.)', '\2\01$1\\'); regexp_replace(text, '.$', '\0x')
""".strip(),
)
QUERIES = [
    "SELECT id, text FROM this WHERE small > 15 AND id < 200;",
    "SELECT * FROM t WHERE id < 0",
    "SELECT count(*) FROM this",
    "WITH t AS (SELECT kind, count(*) AS n FROM sales.t GROUP BY 1) SELECT * FROM t WHERE n > (SELECT avg(n) FROM t)",
    'SELECT a.id, b.id FROM this a JOIN this b ON a.id = b.small WHERE a.place."Zip" > 6 AND b."Odd `name`" = 1',
    "SELECT id FROM this QUALIFY row_number() OVER (PARTITION BY kind ORDER BY small, id) = 1",
    "SELECT kind FROM this WHERE flag EXCEPT SELECT kind FROM this WHERE small > 15",
]


@pytest.fixture(scope="module", params=ROWS)
def tables(lake, request):
    lake.create(name := f"random_{request.param}", random_table(request.param, ROWS[request.param]))
    with lake.both(name) as both:
        yield both


only_one_table = pytest.mark.parametrize("tables", [1], indirect=True)


def defined(table, kind, column, *values):
    parameters = Parameters(dict(zip(DEFINITIONS[kind].parameters, map(str, values), strict=False)))
    it = subject(table, UNSEARCHED, parameters=parameters)
    it = it.for_column(column) if column else it
    return it, DEFINITIONS[kind].check(it)


def facts(outcome):
    return outcome.status, dict(outcome.values), outcome.rows, re.sub(r" is \S+;", "", outcome.message)


def answers(table, cases):
    checks, found = {case: defined(table, *case) for case in cases}, {}
    subject(table).prepare(check for _, check in checks.values())
    for case, (it, check) in checks.items():
        try:
            found[case] = facts(it.outcome(check))
        except OmgovError as error:
            found[case] = ("Aborted", str(error))
    return found


def test_every_metric(tables):
    ours, theirs = map(profile_columns, tables)
    assert differences(ours, theirs) == []
    assert len(ours) == 24
    assert len(ours["real"]) == 20


def test_every_kind_of_test(tables):
    ours, theirs = (answers(it, CASES) for it in tables)
    assert differences(ours, theirs) == []
    assert {case[0] for case in CASES} == set(DEFINITIONS)
    assert {it[0] for it in ours.values()} == {"Success", "Failed", "Aborted"}


@only_one_table
def test_a_filter_chooses_the_same_rows(tables):
    def counted(table):
        """For each condition, the sum of the squared ids of its rows. They share a query."""
        narrowed = {it: table.where(allowed_sql.condition(it)).conditions[0] for it in CONDITIONS}
        ids = table.fields["id"]
        sums = {it: ids.aggregate(f"sum(CASE WHEN {sql} THEN c0 * c0 + 1 END)") for it, sql in narrowed.items()}
        found = table.measure(sums.values())
        return {it: found[measure] for it, measure in sums.items()}

    ours, theirs = map(counted, tables)
    assert differences(ours, theirs) == []
    assert all(ours.values())


@only_one_table
def test_functions_give_the_same_values(tables):
    def values(table):
        query = allowed_sql.query(f"SELECT id, {', '.join(VALUES)} FROM this", ["t"], table.top_level)
        columns = ", ".join(f'{table.fields[it].stored} AS "{it}"' for it in table.top_level)
        own = allowed_sql.parse(f"SELECT {columns} FROM {table.source()}")
        rows = table.all(allowed_sql.reading(query, own).sql("duckdb"))
        return {row[0]: dict(zip(VALUES, row[1:], strict=True)) for row in rows}

    ours, theirs = map(values, tables)
    assert differences(ours, theirs) == []
    assert len(ours) == ROWS[1]


@only_one_table
def test_narrowed_tests(tables):
    cases = [
        *(("tableRowCountToEqual", "", 1), ("columnValuesToBeUnique", "small")),
        *(("columnValueMedianToBeBetween", "real", 0), ("tableCustomSQLQuery", "", "SELECT count(*) FROM t", "COUNT")),
    ]
    ours, theirs = (answers(it.where(allowed_sql.condition("id >= 100 AND id < 130")), cases) for it in tables)
    assert differences(ours, theirs) == []
    assert (ours[cases[0]][1], ours[cases[-1]][1]) == ({"rowCount": 30}, {"resultRowCount": 30})


@only_one_table
@pytest.mark.parametrize("case", [("columnValuesToBeUnique", "small"), ("columnValueMedianToBeBetween", "price", 0)])
def test_results_by_dimension(tables, case):
    def groups(table):
        it, check = defined(table, *case)
        test = QualityTest("t", case[0])
        split = QualityCheck(fqn="", path=it.path, test=test, stored=test, case=None, dimensions=("kind",))
        found = with_dimensions(it.outcome(check), it, check, split)
        assert not found.omitted
        return [vars(group) | {"outcome": facts(group.outcome)} for group in found.groups]

    ours, theirs = map(groups, tables)
    assert differences(ours, theirs) == []
    assert len(ours) == 6


@only_one_table
@pytest.mark.parametrize("query", QUERIES)
def test_custom_sql(tables, query):
    def answer(table):
        it, check = defined(table, "tableCustomSQLQuery", "", query)
        outcome = it.outcome(check)
        return facts(outcome), outcome.sample and sorted(map(repr, outcome.sample[1]))

    assert differences(*map(answer, tables)) == []


@pytest.mark.parametrize("tables", [0], indirect=True)
def test_failed_rows_and_first_values(tables):
    def seen(table):
        it, check = defined(table, "columnValuesToBeBetween", "id", 99)
        names, rows = replace(it, sensitivity=NOTHING_SENSITIVE.also_masking(["text", "place.Zip"])).sample(check)
        it, check = defined(table, "columnValuesToBeUnique", "kind")
        clashing = sorted(row[names.index("kind")] for row in it.sample(check)[1])
        values = table.first_values(NOTHING_SENSITIVE)
        harmless = (*MOMENTS, "flag")
        assert mask_columns(table.spec.columns, values, NOTHING_SENSITIVE).detected.keys().isdisjoint(harmless)
        first = {path: sorted(map(repr, cells)) for path, cells in values.items() if path not in harmless}
        return names, sorted(rows, key=lambda row: row[0]), clashing, first

    ours, theirs = map(seen, tables)
    assert differences(ours, theirs) == []
    assert len(ours[1]) == 48
