"""What rules files declare, and what is refused in them."""

import pickle
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from airflow_provider_omgov import Edge, FileSource, IcebergSource, QualityTest, Selector
from airflow_provider_omgov.rules.loading import load_rules
from airflow_provider_omgov.rules.outline import SourceOutline, outline_sources
from airflow_provider_omgov.rules.planning import specs_of
from airflow_provider_omgov.rules.problems import Problem, RulesError
from tests.support.rules_files import EXAMPLE, problems_of, write

ALL = 'select: {service: "*"}'
NOT_NULL = "test: columnValuesToBeNotNull, column: id"
CONTRACT = "table: {}\nschema: [{{name: id}}]\ntests: [{{test: tableRowCountToEqual, parameters: {{value: 1}}}}]\n"


@pytest.fixture
def load(tmp_path):
    return lambda text, files=(): load_rules(write(tmp_path, EXAMPLE | {"x.yaml": text} | dict(files)))


def test_the_example_loads_and_gives_jobs(tmp_path):
    rules = load_rules(write(tmp_path, EXAMPLE))
    lake, files = rules.sources["lake"], rules.sources["files"]
    assert rules.name == "platform"
    assert lake.source == IcebergSource(service="lake", conn_id="lakekeeper", exclude=("scratch.*",))
    assert (lake.sample, lake.profile, lake.test, lake.shards) == ({}, {}, None, 4)
    assert files.source == FileSource(service="files", uri="s3://open-data/datasource/", conn_id="minio")
    assert rules.glossaries == {"Business": {"file": str(tmp_path.resolve() / "terms.csv")}}
    assert rules.organization.classifications["Confidentiality"].exclusive
    assert rules.organization.data_products["Payroll"].domain == "HR"
    assert rules.rules["everything"].priority == -1
    assert rules.rules["hr"].select == Selector(service="lake", schema="hr")
    assert rules.rules["hr"].restrict.except_teams == ("hr",)
    assert rules.assets["lake.default.hr.salaries"].columns["amount"].description == "Gross, in won."
    assert (rules.places["rules", "hr"], rules.places["rules", "email"]) == ("hr.yaml:8", "platform.yaml:11")
    assert {it.claimant for it in specs_of(rules)} == {"platform"}


def test_the_manual_has_a_rule_set_that_loads(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "rules.md").read_text("utf-8")
    files = dict(re.findall(r"```(?:yaml|text)\n# governance/(\S+)\n(.*?)```", page, re.S))
    rules = load_rules(write(tmp_path, files | {"terms.csv": EXAMPLE["terms.csv"]}))
    assert rules.sources["lake"].tests
    assert rules.sources["lake"].contracts
    assert rules.edges


def test_a_source_passes_its_options_on(load):
    rules = load("""
        admin_conn_id: admin
        delete_unused: yes
        sources:
          raw:
            {type: files, service: landing, uri: "file:///data", encoding: [utf-8, cp949], header_line: 2, quote: "",
             sample: {rows: 10}, profile: false, test: {skip: "*Regex"}, sensitive_tags: Confidentiality.Secret,
             allow_empty: true, allow_mass_deletion: true}
    """)
    raw = rules.sources["raw"]
    encodings = ("utf-8", "cp949")
    assert raw.source == FileSource(service="landing", uri="file:///data", encoding=encodings, header_line=2, quote="")
    assert raw.ingest == {"allow_empty": True, "allow_mass_deletion": True}
    assert (raw.sample, raw.profile) == ({"rows": 10, "allow_empty": True}, None)
    assert raw.test == {"skip": "*Regex", "allow_empty": True}
    assert raw.sensitive_tags == ("Confidentiality.Secret",)
    assert (rules.access.admin_conn_id, rules.organization.delete_unused) == ("admin", True)


def test_a_source_gives_its_engine_to_profiles_and_tests(load):
    lake = load("""
        sources:
          large:
            {type: iceberg, conn_id: other, engine: spark, engine_catalog: prod, sample: true, profile: true,
             test: {engine: trino}}
    """).sources["large"]
    specs = [lake.rows_spec(job, "mark") for job in ("profile", "test")]
    assert [(it.engine, it.engine_catalog) for it in specs] == [("spark", "prod"), ("trino", "prod")]
    assert lake.sample == {}


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        *(("365", 365), ("-2", -2), ("0", 0), ("1.5", 1.5), ("'365'", "365"), ("!!str 365", "365"), ("[1]", ["1"])),
        *((it, it) for it in ("010", "1.10", "1e3", "+1", "-0", "1_000", "9" * 17, "no", "2024-01-31", "１２")),
    ],
)
def test_a_property_is_a_number_only_if_nothing_is_lost(load, typed, value):
    found = load(f"assets: {{a.b: {{properties: {{p: {typed}}}}}}}").assets["a.b"].properties["p"]
    assert (found, type(found)) == (value, type(value))


def test_a_key_of_one_name_is_a_service(load):
    rules = load("""
        assets:
          lake: {owners: hr}
          '"a.b"': {description: NO}
          messagingService:kafka: {description: x}
          topic:kafka.orders: {tier: Tier1}
    """)
    assert rules.services.keys() == {"lake", "a.b", "kafka"}
    assert (rules.services["lake"].owners, rules.services["a.b"].description) == (("hr",), "NO")
    assert "topic:kafka.orders" in rules.assets


def test_a_text_is_not_read_as_a_template_would_be(load):
    asset = load("assets: {a.b: {description: None, owners: '[1]', columns: {'<<': {description: x}}}}").assets["a.b"]
    assert (asset.description, asset.owners, list(asset.columns)) == ("None", ("[1]",), ["<<"])


def test_terms_of_different_parents_may_share_a_name(load):
    assert load("{}", {"terms.csv": "parent,name\n,A\n,B\nA,Total\nB,Total\n"}).glossaries


def test_anchors_merges_blanks_and_several_documents(load):
    rules = load("""
        x-sales: &sales {select: {service: lake, schema: 2024}, tier: Tier2}
        x-more: &more {tier: Tier3, priority: 2}
        rules:
          a: {<<: [*sales, *more], owners: , description: d}
          b: {<<: *sales, tier: Tier1}
        teams:
          sales:
        assets:
        ---
        classifications: {Kind: {tags: {Raw, Clean: }}}
        edges: [{source: a.b.c.d, target: "topic:k.t", columns: {x: [y, z]}}]
        ---
    """)
    a, b = rules.rules["a"], rules.rules["b"]
    assert (a.select.schema, a.tier, a.priority, a.owners, b.tier) == ("2024", "Tier2", 2, (), "Tier1")
    assert "sales" in rules.organization.teams
    assert list(rules.organization.classifications["Kind"].tags) == ["Raw", "Clean"]
    assert rules.edges == (Edge("a.b.c.d", "topic:k.t", {"x": ["y", "z"]}),)


@pytest.mark.parametrize(
    ("table", "source"),
    [("hr.salaries", "lake"), ("lake.default.*", "lake"), ("datasource/a.csv", "files"), ("*.csv", "files")],
)
def test_tests_and_contracts_find_their_source(load, tmp_path, table, source):
    files = {"hr/c.yaml": CONTRACT.format(repr(table)), "hr/q.yml": "contracts: [../hr/c.yaml]"}
    rules = load(f"tests: [{{table: {table!r}, {NOT_NULL}, warn: yes}}]", files)
    entry = rules.sources[source]
    assert entry.tests == (QualityTest(table, "columnValuesToBeNotNull", "id", warn=True),)
    assert entry.contracts == (str(tmp_path.resolve() / "hr" / "c.yaml"),)
    assert {key for key, it in rules.sources.items() if it.test is not None} == {source}
    assert {key for key, it in outline_sources(tmp_path).items() if it.test} == {source}


@pytest.mark.parametrize(
    "text",
    [
        "sources: {big: {type: iceberg, conn_id: lakekeeper, service: lake, include: scratch.*}}",
        "sources: {more: {type: files, service: files, uri: 's3://open-data/datasource-old'}}",
        "sources: {more: {type: iceberg, conn_id: other, service: lake, database: other}}",
        f"rules: {{r: {{{ALL}, tags: [Confidentiality.Internal, Business.Revenue]}}}}",
        f"rules: {{r: {{{ALL}, restrict: {{tag: DataAccess.HR, except_teams: hr}}}}}}",
        "tests: [{table: a.b, test: columnValuesToBeBetween, column: d, parameters: {minValue: 2024-01-31}}]",
        f"tests: [{{table: a.b, {NOT_NULL}, dimensions: [2024, NO], top_dimensions: 9}}]",
        "{}",
    ],
)
def test_what_only_looks_wrong_is_accepted(load, text):
    assert load(text).name == "platform"


def rule(body):
    return f"rules:\n  r:\n    {ALL}\n    " + body.replace("\n", "\n    ")


def source(body):
    return "sources:\n  s:\n    type: files\n    uri: s3://b/\n    " + body


def quality(kind, parameters):
    return f"tests:\n- {{table: a.b, test: {kind}, column: c, parameters: {parameters}}}"


MISTAKES = [
    ("rule: {}", 1, 'unknown key "rule" (did you mean "rules"?)'),
    ("- a", 1, "it is not made of sections"),
    (CONTRACT.format("a.b"), 1, "list a contract under contracts"),
    ("rules: [a]", 1, "rules must be `key: value` lines, not a list"),
    ("edges: {source: a, target: b}", 1, "edges must be a list"),
    ("\nname: other", 2, "name is given twice, here and at platform.yaml:1; remove one"),
    (f"rules:\n  hr: {{{ALL}, tier: Tier1}}", 2, "rules.hr is given twice, here and at hr.yaml:8; remove one"),
    (rule("tier: Tier1\ntier: Tier2"), 5, '"tier" is given twice, here and on line 4; remove one'),
    (rule("teir: Tier1"), 4, 'rules.r has an unknown key "teir" (did you mean "tier"?)'),
    (rule("tier: [a]"), 4, "rules.r.tier must be a text, not a list"),
    (rule("description: Note: this"), 4, "put quotes around a text that holds a colon"),
    (rule("description: {{ ds }}"), 4, "put quotes around a text that starts with {{"),
    (rule("description: 'never ends\ntier: Tier1"), 4, "unexpected end of stream"),
    (rule("tier: Tier1\npriority: high"), 5, "priority must be a whole number"),
    (rule("tier: Tier1\noverwrite: maybe"), 5, "overwrite must be true or false"),
    (rule("tier: Tier1\nlevel: schemas"), 5, '(did you mean "schema"?)'),
    (rule("tier: Tier1\nrestrict:"), 5, "rules.r.restrict has no value"),
    (rule("tags: A.b, A.c"), 4, "write a list as [a, b]"),
    (rule("tags:\n- A.b\n-"), 6, "has an empty item"),
    (rule("properties: {days: }"), 4, "properties.days has no value"),
    (rule("properties: {omgov: 1}"), 2, "is this provider's own"),
    (rule("priority: 1"), 2, "rules.r gives nothing"),
    (rule("tier: Tier1\npropagate: true"), 5, "has no tags to propagate"),
    (rule("tags: [Secret]"), 4, 'is not a full name (did you mean "Confidentiality.Secret"?)'),
    (rule("tags:\n- A.b\n- Confidentiality.Secert"), 6, '(did you mean "Secret"?)'),
    (rule("tags: [Confidentialty.Secret]"), 4, '(did you mean "Confidentiality"?)'),
    (rule("tags: [Confidentiality.Secret, Confidentiality.Public]"), 4, "Confidentiality allows only one tag"),
    (rule("tier: Tier1\ntags: [Tier.Tier2]"), 5, "Tier allows only one tag"),
    (rule("domain: Sales\ndata_products: [Payroll]"), 5, 'the data product "Payroll" is in "HR"'),
    (rule("domain: hr\ndata_products: [Payroll]"), 4, '(did you mean "HR"?)'),
    (rule("data_products: [Payrol]"), 4, '(did you mean "Payroll"?)'),
    ("```yaml\nrules:\n```", 1, "remove the ``` lines"),
    (rule("restrict: {tag: A.b}"), 4, "hides from nobody"),
    (rule("restrict: {tag: A.b, teams: a, except_teams: b}"), 4, "except_teams cannot go with teams"),
    (rule("restrict: {tag: A.exec, teams: t}"), 4, 'takes "exec" for code'),
    (rule("restrict: {tag: DataAccess.HR, teams: hr}"), 4, "as rules.hr does (hr.yaml:8), but names other people"),
    ("rules:\n  r: {tier: Tier1}", 2, 'rules.r lacks "select"'),
    ("rules:\n  r:\n    tier: Tier1\n    select: {service: a, schema: }", 4, "which would select everything"),
    ("rules:\n  r:\n    tier: Tier1\n    select: {service: a, table: []}", 4, "which would select everything"),
    ("rules:\n  r: {select: {service: a, column: b}, tier: Tier1}", 2, "Only assets take tier"),
    ("rules:\n  r: {select: {service: a, column: b}, restrict: {tag: A.b, teams: t}}", 2, "cannot select columns"),
    ("rules:\n  r:\n    select: {service: *}", 3, "put quotes around a value that starts with *"),
    ("rules:\n  r:\n    select:\n      column: *email", 4, "put quotes around a value that starts with *"),
    ("rules:\n\tr: {}", 2, "replace its tabs"),
    ("teams:\n\xa0\xa0a: {}", 2, "replace its no-break or wide spaces"),
    ("teams:\n<<<<<<< HEAD\n  a:\n=======\n  b:\n>>>>>>> main\n", 2, "git has left a conflict here"),
    ("classifications:\n  C: {tags: {A: Staff, not guests}}", 2, "a comma ends a text"),
    ("classifications:\n  C:\n    tags:\n      a>b: x", 4, "is not a name that OpenMetadata accepts"),
    ("teams:\n  a::b:", 2, "is not a name that OpenMetadata accepts"),
    ("teams:\n  HR:", 2, "is teams.hr in another spelling"),
    ("teams:\n  a: {parent: a}", 2, "is its own ancestor"),
    ("teams:\n  a: {type: Group}\n  b: {parent: a}", 3, "cannot have sub-teams"),
    ("domains:\n  A..B:", 2, "is not a name that OpenMetadata accepts"),
    ("data_products:\n  P:", 2, 'lacks "domain"'),
    ("assets:\n  a.b:", 2, "gives nothing"),
    ("assets:\n  lake: {tier: Tier1}", 2, 'unknown key "tier"'),
    ("assets:\n  topci:a.b: {tier: Tier1}", 2, '(did you mean "topic"?)'),
    ('assets:\n  lake.default.hr."salaries": {tier: Tier1}', 2, "here and at hr.yaml:15"),
    ("assets:\n  a.b:\n    columns:\n      c: {tags: [Confidentiality.public]}", 4, '(did you mean "Public"?)'),
    ("sources:\n  s: {conn_id: c}", 2, 'lacks "type"; give it one of iceberg, files'),
    ("sources:\n  s: {type: Iceberg}", 2, '(did you mean "iceberg"?)'),
    ("sources:\n  s: {type: iceberg}", 2, 'lacks "conn_id"'),
    ("sources:\n  omgov: {type: iceberg, conn_id: c}", 2, "which this provider has taken"),
    ("sources:\n  s: {type: files, uri: data/}", 2, "uri must be s3://bucket/prefix"),
    ("sources:\n  s: {type: iceberg, conn_id: c, service: lake}", 2, 'same names as "lake" (platform.yaml:3)'),
    ("sources:\n  s: {type: files, uri: 's3://open-data', service: files}", 2, 'same names as "files"'),
    *((source(f"{it}: true"), 5, f'unknown key "{it}"') for it in ("tags", "prune", "force", "overwrite_descriptions")),
    (source("service: a>b"), 5, "is not a name that OpenMetadata accepts"),
    (source("shards: 0"), 5, "shards must be from 1 to 256"),
    (source("sample: {rows: 5000}"), 5, "rows must be from 1 to 1000"),
    (source("sample:"), 5, "sample has no value"),
    (source("encoding: korean-ish"), 5, "is not a Python text encoding"),
    (source("delimiter: ';;'"), 5, "delimiter must be one character"),
    (source("sensitive_tags: [Confidentiality.Secrets]"), 5, '(did you mean "Secret"?)'),
    (source(f"test: false\ntests: [{{source: s, table: t, {NOT_NULL}}}]"), 5, "would not run"),
    (f"tests:\n- {{table: '*', {NOT_NULL}}}", 2, "give it source: lake or files"),
    (f"tests:\n- {{table: t, source: lak, {NOT_NULL}}}", 2, '(did you mean "lake"?)'),
    (f"tests:\n- {{table: a.b, {NOT_NULL}}}\n- {{table: a.b, {NOT_NULL}}}", 3, "repeats the test of x.yaml:2"),
    (f"tests:\n- {{table: a.b, {NOT_NULL}, dimensions: [c], top_dimensions: 0}}", 2, "must be from 1 to 50"),
    (quality("columnValuesToBeUniqe", "{}"), 2, '(did you mean "columnValuesToBeUnique"?)'),
    (quality("columnValuesToBeBetween", "{minvalue: 1}"), 2, '(did you mean "minValue"?)'),
    (quality("columnValuesToBeBetween", "{minValue: 2, maxValue: 1}"), 2, "with the lower one in minValue"),
    (quality("columnValueLengthsToBeBetween", "{minLength: ten}"), 2, "minLength must be a number"),
    (quality("columnValuesToBeInSet", "{allowedValues: a}"), 2, "allowedValues must be a list"),
    ("edges:\n- {source: a, taget: b}", 2, '(did you mean "target"?)'),
    ("edges:\n- {source: a, target: b, columns: {c: ''}}", 2, "each target column with its source columns"),
    ("glossaries:\n  G: term.csv", 2, 'term.csv does not exist (did you mean "terms.csv"?)'),
    ("glossaries:\n  G:", 2, "names no file"),
    ("glossaries:\n  G:\n    file: terms.csv\n    csv_options: {delimter: x}", 4, '(did you mean "delimiter"?)'),
    ("contracts:\n- gone.yaml", 2, "gone.yaml does not exist"),
    ("contracts:\n- s3://user:hunter2@b/c.yaml", 2, "its URI holds a login"),
]


@pytest.mark.parametrize(("text", "line", "words"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_one_problem_with_its_line_and_a_next_step(tmp_path, text, line, words):
    [problem] = problems_of(write(tmp_path, EXAMPLE | {"x.yaml": text}))
    assert problem.startswith(f"x.yaml:{line}: "), problem
    assert words in problem
    assert "; " in problem
    assert "hunter2" not in problem


@pytest.mark.parametrize(
    ("name", "content", "start"),
    [
        ("terms.csv", "nmae,description\na,b\n", "terms.csv: "),
        ("terms.csv", "name,description\n", "terms.csv: "),
        ("terms.csv", "name,description\na,b\nc::d,e\n", "terms.csv:3: "),
        ("terms.csv", "name,description\na,b\nA,e\n", "terms.csv:3: "),
        ("terms.csv", "name,status\na,Approved\nb,Aproved\n", "terms.csv:3: "),
        ("c.yaml", "table: a.b\nschema: [{name: id, type: WORD}]", "c.yaml:2: "),
        ("c.yaml", "table: a.b\nschema:\n- name: id\n  typ: int", "c.yaml:4: "),
        ("c.yaml", "table: a.b\nschema:\n- name: id\n- name: id", "c.yaml:4: "),
        ("c.yaml", "table: a.b\ntests:\n- test: tableRowCountToEqual", "c.yaml:3: "),
        ("c.yaml", "table: a.b\n\tschema: []", "c.yaml:2: "),
        ("c.yaml", "", "c.yaml: "),
    ],
)
def test_a_named_file_is_checked_too(tmp_path, name, content, start):
    files = EXAMPLE | {"x.yaml": "contracts: [c.yaml]", "c.yaml": CONTRACT.format("a.b"), name: content}
    [problem] = problems_of(write(tmp_path, files))
    assert problem.startswith(start)
    assert str(tmp_path) not in problem


def test_a_contracts_wrong_parameter_has_its_file_and_line(tmp_path):
    contract = "table: hr.costs\ntests:\n  - {test: tableRowCountToEqual, parameters: {value: many}}\n"
    [problem] = problems_of(write(tmp_path, EXAMPLE | {"x.yaml": "contracts: [c.yaml]", "c.yaml": contract}))
    assert problem.startswith("c.yaml:3: the test tableRowCountToEqual of hr.costs cannot run")


def test_a_rules_file_cannot_hide_as_a_contract(tmp_path):
    [problem] = problems_of(write(tmp_path, EXAMPLE | {"x.yaml": "contracts: [x.yaml]"}))
    assert '"contracts" is not one of table' in problem


@pytest.mark.parametrize(
    ("text", "words"), [("{}", "no file names the rule set"), ("name:", "is empty"), ("name: a (tests)", "reserved")]
)
def test_a_set_needs_a_name(tmp_path, text, words):
    [problem] = problems_of(write(tmp_path, {"a.yaml": text}))
    assert words in problem


def test_all_problems_come_at_once_and_as_data(tmp_path):
    many = "teams:\n" + "".join(f"  t{n}: {{descripton: x}}\n" for n in range(120))
    files = {
        "a.yaml": "name: n\n" + source("shards: 0\n    quote: ab\n    escape: cd"),
        "b/c.yml": "a: b: c",
        "d.yaml": many,
    }
    with pytest.raises(RulesError) as caught:
        load_rules(write(tmp_path, files))
    error = pickle.loads(pickle.dumps(caught.value))
    places = [(it.file, it.line) for it in error.problems[:5]]
    assert places == [("a.yaml", 6), ("a.yaml", 7), ("a.yaml", 8), ("b/c.yml", 1), ("d.yaml", 2)]
    assert (len(error.problems), error.omitted, str(error).splitlines()[-1]) == (100, 24, "and 24 more")


def test_a_problem_is_one_printable_line():
    assert str(Problem("a.yaml", 1, "한\n\x1b[0m")) == r"a.yaml:1: 한\n\x1b[0m"


@pytest.mark.parametrize("seed", range(4))
def test_damaged_files_load_or_are_refused_and_the_outline_agrees(tmp_path, seed):
    chance = random.Random(seed)
    odd = [None, "", " ", "None", "x", ".", '"', "0", "true", "[1]", [], {}, [None], [[]], ["x"], {"x": {}}, {"": None}]
    more = f"tests: [{{table: a.b, source: lake, {NOT_NULL}, parameters: {{}}, warn: true}}]\n"
    more += "contracts: [{file: c.yaml, source: files}]\nedges: [{source: a, target: b, columns: {c: [d]}, sql: e}]\n"
    more += "glossaries: {G: {file: terms.csv, csv_options: {quote: ''}}}\n"
    more += "sources: {s: {type: files, uri: 's3://b', column_types: {a: INT}, test: {skip: x}, include: [a]}}"
    files = EXAMPLE | {"x.yaml": more, "c.yaml": CONTRACT.format("a.csv")}
    assert load_rules(write(tmp_path, files))

    def places(holder):
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            yield holder, key
            yield from places(holder[key]) if isinstance(holder[key], dict | list) else ()

    for _ in range(60):
        name = chance.choice(["platform.yaml", "hr.yaml", "x.yaml"])
        holder, key = chance.choice(list(places(content := yaml.safe_load(files[name]))))
        if isinstance(holder, dict) and chance.random() < 0.3:
            holder[chance.choice(odd[:10])] = holder.pop(key)
        else:
            holder[key] = chance.choice(odd)
        write(tmp_path, files | {name: yaml.safe_dump(content, sort_keys=False)})
        with suppress(RulesError):
            outline, rules = outline_sources(tmp_path), load_rules(tmp_path)
            assert list(specs_of(rules))
            work = {key: (it.sample, it.profile, it.test) for key, it in rules.sources.items()}
            shards = {key: it.shards for key, it in rules.sources.items()}
            assert outline == {key: SourceOutline(shards[key], *(it is not None for it in work[key])) for key in work}
