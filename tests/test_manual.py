"""The manual, against the code and against itself."""

import ast
import inspect
import re
from dataclasses import fields
from pathlib import Path

import pytest

from airflow_provider_omgov import CsvSource, IcebergSource, Selector, operators
from tests.support.tasks import RUNNABLE

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS.glob("*.md"), *ROOT.glob("tests/*/README.md")]
OPERATORS = list(RUNNABLE)


def read(path):
    return path.read_text("utf-8")


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.S)


def links(text, page):
    """Each as its file and its anchor."""
    text = re.sub(r"`.*?`", "", text)
    targets = (it.partition("#") for it in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text))
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in targets]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def index_row(operator):
    """Its page, and its examples."""
    index = DOCS / "operators.md"
    [row] = re.findall(rf"^\| \[`{operator}`\].*", read(index), re.M)
    page, *others = (file for file, _ in links(row, index))
    return page, [file for file in others if file.suffix == ".py"]


def unnamed(names, *pages):
    text = "".join(map(read, pages))
    return [name for name in names if not re.search(rf"`{name}\b|\b{name}=", text)]


def messages():
    """The product's texts, with … for what is filled in."""
    for file in (ROOT / "airflow_provider_omgov").rglob("*.py"):
        for node in ast.walk(ast.parse(read(file))):
            if isinstance(node, ast.JoinedStr):
                yield "".join(it.value if isinstance(it, ast.Constant) else "…" for it in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def test_links_lead_somewhere():
    found = [(page.name, file, anchor) for page in PAGES for file, anchor in links(prose(page), page)]
    assert found
    assert [(at, file, to) for at, file, to in found if not file.exists() or (to and to not in anchors(file))] == []


def test_the_readme_lists_every_page():
    readme = ROOT / "README.md"
    assert set(DOCS.glob("*.md")) - {file for file, _ in links(prose(readme), readme)} == set()


def test_the_index_lists_every_example():
    index = DOCS / "operators.md"
    assert set(ROOT.glob("dags/*.py")) - {file for file, _ in links(prose(index), index)} == set()


@pytest.mark.parametrize("operator", OPERATORS)
def test_each_operator_has_a_page_and_an_example(operator):
    page, examples = index_row(operator)
    assert operator in read(page)
    assert examples
    assert [file.name for file in examples if operator not in read(file)] == []


@pytest.mark.parametrize("operator", OPERATORS)
def test_each_argument_is_named(operator):
    arguments = set(inspect.signature(getattr(operators, operator)).parameters) - {"kwargs"}
    assert unnamed(arguments, index_row(operator)[0], DOCS / "operators.md") == []
    assert arguments == set(getattr(operators, operator).template_fields)


@pytest.mark.parametrize(
    ("declared", "page"), [(CsvSource, "csv-files"), (IcebergSource, "iceberg-catalogs"), (Selector, "operators")]
)
def test_each_field_is_named(declared, page):
    assert unnamed([it.name for it in fields(declared)], DOCS / f"{page}.md", DOCS / "operators.md") == []


def test_troubleshooting_quotes_real_messages():
    tables = read(DOCS / "troubleshooting.md").partition("## Symptoms")[0]
    quoted = [it for cell in re.findall(r"^\| (`.*?) \|", tables, re.M) for it in re.findall(r"`(.*?)`", cell)]
    said = "\n".join(messages()).replace('"…"', "…")
    assert quoted
    assert [it for it in quoted if it not in said] == []
