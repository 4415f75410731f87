"""The manual, against the code and against itself."""

import ast
import inspect
import json
import re
import shlex
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from airflow.sdk import BaseOperator
from jsonschema import Draft202012Validator, ValidationError

import airflow_provider_omgov as package
from airflow_provider_omgov import operators
from airflow_provider_omgov.cli import parser
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.rules.schema import rules_schema
from manual import reference
from tests.support.tasks import RUNNABLE

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md")])
PUBLIC = {name: getattr(module, name) for module in (package, operators) for name in module.__all__}
SOURCES = {
    "lake": package.IcebergSource(service="lake", conn_id="lakekeeper"),
    "files": package.FileSource(service="files", uri="s3://open-data/datasource/", conn_id="minio"),
}
"""What any example may use without declaring it."""


def read(path):
    return path.read_text("utf-8")


def examples(*languages):
    """A parameter for each block of code in these languages, named by its page and line."""
    for page in PAGES:
        for block in re.finditer(rf"^ *```(?:{'|'.join(languages)})\n(.*?)^ *```", text := read(page), re.S | re.M):
            line = text.count("\n", 0, block.start()) + 1
            yield pytest.param(textwrap.dedent(block[1]), id=f"{page.relative_to(ROOT)}:{line}")


def check_python(code):
    """Import what it imports of ours, and make each of our objects whose arguments stand in its call."""
    names = PUBLIC | SOURCES
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(package.__name__):
            exec(ast.unparse(node), names)
        elif isinstance(node, ast.Call) and (called := PUBLIC.get(getattr(node.func, "id", None))):
            check_keywords(called, {it.arg for it in node.keywords} - {None})
            with suppress(NameError):
                made = eval(call := ast.unparse(node), names) if called is not package.governance_tasks else None
                if isinstance(made, operators.GovernanceOperator) and "{{" not in call:
                    made.read_spec()


def check_keywords(called, given):
    takers = [called, operators.ApplyRulesOperator] if called is package.governance_tasks else [called]
    takers += [BaseOperator] if hasattr(takers[-1], "spec_type") else []
    if unknown := given - {name for it in takers for name in inspect.signature(it).parameters}:
        raise TypeError(f"{called.__name__} does not take {unknown}")


def check_yaml(text):
    """Parse it, and check it against the schema if it is a rules file."""
    schema = rules_schema()
    only_in_rules = schema["properties"].keys() - {"name", "tests"}  # contracts have these two
    for document in yaml.safe_load_all(text):
        if isinstance(document, dict) and document.keys() & only_in_rules:
            Draft202012Validator(schema).validate(document)


def check_shell(script):
    """Give each `omgov` command to the parser."""
    for command in re.findall(r"^(?:\$ )?omgov ([^|>&;\n]*)", script.replace("\\\n", ""), re.M):
        words = shlex.split(command, comments=True)
        if not {"--help", "--version"} & {words[0], words[-1]}:
            parser().parse_args(re.sub(r"^(FINGERPRINT|\$.*)", "0" * 32, it) for it in words)


def messages():
    """The product's texts, with … for what is filled in."""
    for file in (ROOT / "airflow_provider_omgov").rglob("*.py"):
        for node in ast.walk(ast.parse(read(file))):
            if isinstance(node, ast.JoinedStr):
                yield "".join(it.value if isinstance(it, ast.Constant) else "…" for it in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


@pytest.mark.parametrize("code", list(examples("python")))
def test_a_python_example_is_valid(code):
    check_python(code)


@pytest.mark.parametrize("text", list(examples("yaml")))
def test_a_yaml_example_is_valid(text):
    check_yaml(text)


@pytest.mark.parametrize("text", list(examples("json")))
def test_a_json_example_is_valid(text):
    json.loads(text)


@pytest.mark.parametrize("script", list(examples("sh", "console")))
def test_a_shell_example_has_only_real_options(script):
    check_shell(script)


@pytest.mark.parametrize(
    ("check", "wrong", "error"),
    [
        (check_python, "from airflow_provider_omgov import Selecter", ImportError),
        (check_python, "SampleDataOperator(task_id='a', source=undeclared, row=5)", TypeError),
        (check_python, "SampleDataOperator(task_id='a', source=lake, rows=5000)", ConfigurationError),
        (check_python, "governance_tasks(rules='a', aproval='always')", TypeError),
        (check_yaml, "rules: {a: {select: {service: a}, teir: Tier1}}", ValidationError),
        (check_shell, "omgov plan governance/ --fromat json", ConfigurationError),
    ],
)
def test_a_wrong_example_is_noticed(check, wrong, error):
    with pytest.raises(error):
        check(wrong)


def test_the_reference_is_current():
    stored = {it: read(it) for it in reference.FOLDER.iterdir()}
    assert stored == reference.pages(), "docs/reference/ is not what the code gives; run `make reference`"


@pytest.mark.parametrize("name", RUNNABLE)
def test_the_reference_has_each_argument_of_an_operator(name):
    operator, (_, shared, *sections) = PUBLIC[name], read(reference.FOLDER / "operators.md").split("\n## ")
    [section] = (it for it in sections if it.startswith(f"{name}\n"))
    arguments = set(inspect.signature(operator).parameters) - {"kwargs"}
    assert arguments == set(operator.template_fields)
    assert [it for it in arguments if f"| `{it}` |" not in shared + section] == []


@pytest.mark.parametrize("name", RUNNABLE)
def test_each_operator_has_examples_that_use_it(name):
    [row] = re.findall(rf"^\| \[`{name}`\].*", read(DOCS / "operators.md"), re.M)
    dags = re.findall(r"\(\.\./(dags/\w+\.py)\)", row)
    assert dags
    assert [it for it in dags if name not in read(ROOT / it)] == []


def test_the_readme_lists_every_page():
    assert [it for it in DOCS.rglob("*.md") if f"({it.relative_to(ROOT)})" not in read(ROOT / "README.md")] == []


def test_the_manual_lists_every_example():
    assert [it.name for it in ROOT.glob("dags/*.py") if f"/{it.name})" not in read(DOCS / "operators.md")] == []


def test_each_page_that_the_code_names_is_there():
    folders = ("airflow_provider_omgov", "dags", "docker", "examples")
    files = [it for name in folders for it in (ROOT / name).rglob("*") if it.suffix in (".py", ".yaml", ".yml")]
    named = {page for it in files for page in re.findall(r"\bdocs/[\w/-]+\.md", read(it))}
    assert named
    assert [it for it in named if not (ROOT / it).exists()] == []


def test_the_site_has_every_page_and_no_broken_link_and_loads_nothing_from_elsewhere(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    assert "IngestTablesOperator" in read(tmp_path / "repository/dags/ingest_csv.py/index.html")
    loaded = {
        url
        for page in tmp_path.rglob("*.html")
        for url in re.findall(r'<(?:script|link|img|iframe)\b[^>]* (?:src|href)="([^"]*)"', read(page))
    }
    assert loaded
    assert [it for it in loaded if "//" in it] == []


def test_troubleshooting_quotes_real_messages():
    tables = read(DOCS / "troubleshooting.md").partition("## Symptoms")[0]
    quoted = [it for cell in re.findall(r"^\| (`.*?) \|", tables, re.M) for it in re.findall(r"`(.*?)`", cell)]
    said = "\n".join(messages()).replace('"…"', "…")
    assert quoted
    assert [it for it in quoted if it not in said] == []
