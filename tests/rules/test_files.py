"""Which files make up a rule set, and that none is ever passed over."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import yaml

from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.rules import files
from airflow_provider_omgov.rules.loading import load_rules
from airflow_provider_omgov.rules.outline import SourceOutline, outline_sources
from airflow_provider_omgov.rules.problems import RulesError
from airflow_provider_omgov.runtime.sources import store_client
from tests.support.proxy import Proxy, Reply
from tests.support.rules_files import EXAMPLE, problems_of, write
from tests.support.tasks import connect

NAME = {"name.yaml": "name: n"}
KOREAN = "name: n\nteams:\n  인사팀:\n    description: |\n      직원의 급여와 근태를 관리합니다\n      둘째 줄\n"


def team(name):
    return f"teams: {{{name}: }}"


def test_a_folder_is_read_to_any_depth_without_what_is_hidden(tmp_path):
    found = {"a.yml": team("a"), "x/y/B.YAML": team("b"), "x/.c.yaml": "[", ".git/d.yaml": "[", "e.yaml~": "["}
    rules = load_rules(write(tmp_path / ".hidden" / "set", NAME | found))
    assert {key: rules.places["teams", key] for key in rules.organization.teams} == {
        "a": "a.yml:1",
        "b": "x/y/B.YAML:1",
    }


def test_one_file_is_a_set(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, EXAMPLE))
    rules = load_rules("platform.yaml")
    assert list(rules.rules) == ["everything", "email"]
    assert rules.glossaries["Business"]["file"] == str(tmp_path.resolve() / "terms.csv")


def test_a_config_map_and_git_sync_give_the_same_set_as_a_folder(tmp_path):
    content = {
        "platform.yaml": EXAMPLE["platform.yaml"],
        "terms.csv": EXAMPLE["terms.csv"],
        "d/hr.yaml": EXAMPLE["hr.yaml"],
    }
    mount = write(tmp_path / "map" / "..2027_01_02", content).parent
    (mount / "..data").symlink_to("..2027_01_02")
    for name in ("platform.yaml", "terms.csv", "d"):
        (mount / name).symlink_to(f"..data/{name}")
    commit = write(tmp_path / "git" / ".worktrees" / "abc", content)
    (commit / "d" / "top").symlink_to("..")
    (tmp_path / "git" / "repo").symlink_to(".worktrees/abc")
    plain, *mounted = map(load_rules, (write(tmp_path / "plain", content), mount, tmp_path / "git" / "repo"))
    assert [(it.rules, it.places) for it in mounted] == [(plain.rules, plain.places)] * 2


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda it: it.write_text(""), "x.yaml: is empty; delete it, or write {}"),
        (lambda it: it.write_text("# later\n---\n"), "x.yaml: is empty"),
        (lambda it: it.write_bytes(b"\0" * 64), "x.yaml: is not a text file"),
        (lambda it: it.symlink_to("gone"), "x.yaml: cannot be read (No such file or directory); if it is a link"),
        (lambda it: it.with_name("hr").symlink_to("gone"), "hr: cannot be read"),
        (lambda it: it.symlink_to(it.name), "x.yaml: cannot be read"),
        (lambda it: it.with_name("hr").mkdir(), "hr: is an empty folder"),
        (os.mkfifo, "x.yaml: is not a file"),
    ],
)
def test_what_cannot_be_read_is_never_left_out(tmp_path, damage, problem):
    damage(write(tmp_path, NAME) / "x.yaml")
    [found] = problems_of(tmp_path)
    assert found.startswith(problem)


@pytest.mark.parametrize("locked", ["hr", "hr/a.yaml"])
def test_a_locked_file_or_folder_is_a_problem(locked):
    with TemporaryDirectory() as name:
        folder, user = write(Path(name), NAME | {"hr/a.yaml": team("a")}), os.geteuid()
        load_rules(folder)
        folder.chmod(0o755)
        (folder / locked).chmod(0)
        os.seteuid(user or 65534)  # root reads anything
        try:
            found = problems_of(folder)
        finally:
            os.seteuid(user)
    assert found == [f"{locked}: cannot be read (Permission denied); let this user read it"]


def test_a_missing_or_empty_folder_is_no_empty_set(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"governance/README.md": ""}))
    assert problems_of("governanse") == ['governanse: does not exist (did you mean "governance"?); correct the path']
    assert problems_of("governance")[0].startswith("governance: holds no .yaml or .yml file")
    assert problems_of("")[0].startswith(".: is neither a path nor an s3://, gs:// or abfs:// URI")
    assert problems_of("https://a:hunter2@b/c")[0].startswith("https://…@b/c: is neither")
    with pytest.raises(RulesError, match="does not exist"):
        outline_sources("governanse")


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 1), ("MAX_BYTES", 15)])
def test_a_set_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(files, limit, value)
    [problem] = problems_of(write(tmp_path, NAME | {"a.yaml": team("a")}))
    assert "holds over" in problem


@pytest.mark.parametrize(
    "data",
    [
        *(KOREAN.encode(it) for it in ("utf-8", "utf-8-sig", "utf-16", "cp949")),
        KOREAN.replace("\n", "\r\n").encode(),
        KOREAN.replace(": n", ":\tn\t# a tab").encode(),
        json.dumps(yaml.safe_load(KOREAN), indent="\t").encode(),
    ],
    ids=["plain", "BOM", "UTF-16", "CP949", "CRLF", "tabs after text", "JSON"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, data):
    teams = load_rules(write(tmp_path, {"a.yaml": data})).organization.teams
    assert teams["인사팀"].description == "직원의 급여와 근태를 관리합니다\n둘째 줄"


@pytest.fixture
def s3(monkeypatch):
    """A bucket on loopback, for the real boto3 client. `objects` has each key's bytes, or its reply."""

    def answer(request):
        url = urlsplit(request.target)
        if "list-type" not in url.query:
            found = server.objects[unquote(url.path).removeprefix("/b/")]
            return found if isinstance(found, Reply) else Reply(200, found)
        prefix = parse_qs(url.query).get("prefix", [""])[0]
        sizes = {key: len(getattr(it, "body", it)) for key, it in server.objects.items() if key.startswith(prefix)}
        listed = "".join(f"<Contents><Key>{k}</Key><Size>{n}</Size><ETag>1</ETag></Contents>" for k, n in sizes.items())
        return Reply(200, f"<ListBucketResult>{listed}<IsTruncated>false</IsTruncated></ListBucketResult>".encode())

    with Proxy(None) as server:
        server.on("GET", "/", answer, times=1000)
        server.objects = {f"set/{name}": text.encode() for name, text in EXAMPLE.items()}
        extra = {"endpoint_url": server.url, "region_name": "us-east-1"}
        conn_id = connect(monkeypatch, "rules_s3", conn_type="aws", login="id", password="key", extra=extra)
        server.options = {"store_client": store_client, "aws_conn_id": conn_id}
        yield server


def test_a_set_on_s3(s3):
    s3.objects |= {
        "set-old/a.yaml": b"[",
        "set/.git/a.yaml": b"[",
        "set/d/": b"",
        "set/d/a.yml": b"contracts: [../c.yaml]",
    }
    s3.objects["set/c.yaml"] = b"table: hr.pay\nschema: [{name: id}]"
    rules = load_rules("s3://b/set", **s3.options)
    assert rules.glossaries["Business"]["file"] == "s3://b/set/terms.csv"
    assert rules.sources["lake"].contracts == ("s3://b/set/c.yaml",)
    assert (rules.aws_conn_id, rules.places["rules", "hr"]) == ("rules_s3", "hr.yaml:8")
    assert list(load_rules("s3://b/set/platform.yaml", **s3.options).rules) == ["everything", "email"]


def test_a_failed_read_on_s3_is_never_an_absence(s3):
    assert "holds no .yaml or .yml file" in problems_of("s3://b/se", **s3.options)[0]
    s3.objects["set/x.yaml"] = b"glossaries: {G: /data/terms.csv}"
    assert "cannot name a local one" in problems_of("s3://b/set/", **s3.options)[0]
    s3.objects["set/x.yaml"] = Reply(403, b"<Error><Code>AccessDenied</Code></Error>")
    assert "AccessDenied" in problems_of("s3://b/set/", **s3.options)[0]
    s3.objects["set/x.yaml"] = Reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
    with pytest.raises(SourceError, match="NoSuchKey"):  # it is being replaced, so another try may work
        load_rules("s3://b/set/", **s3.options)


def test_the_outline_reads_only_what_it_needs(tmp_path):
    more = {"assets.yaml": "assets: [never parsed", "q.yaml": "tests: [{source: files}]".encode("utf-16")}
    assert outline_sources(write(tmp_path, EXAMPLE | more)) == {
        "lake": SourceOutline(shards=4, sample=True, profile=True, test=False),
        "files": SourceOutline(shards=1, sample=True, profile=False, test=True),
    }


def test_the_outline_imports_nothing_heavy(tmp_path):
    write(tmp_path, EXAMPLE | {"q.yaml": "contracts: [s3://b/c.yaml]"})
    script = f"""
import sys
from airflow_provider_omgov.rules.outline import outline_sources
assert outline_sources({str(tmp_path)!r})["lake"].test
print(sorted(sys.modules.keys() & {{"pyarrow", "duckdb", "pandas", "numpy", "botocore", "sqlglot", "requests"}}))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"
