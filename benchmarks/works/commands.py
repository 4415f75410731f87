"""The `omgov` commands, each at two sizes. Some read the whole catalog, so they get a sandbox to themselves."""

import yaml

from benchmarks.bench import new_service
from benchmarks.growth import growth, printed, put_tables
from benchmarks.rows import expect
from tests.support.payloads import tags_of

ONLY_ON_SANDBOX = True
TAG = "PersonalData.Personal"


def rows(bench):
    yield from growth(bench, _rule_set, 500)
    yield from growth(bench, _rules_folder, 5000)


def _rule_set(bench, count):
    tables = put_tables(bench, service := new_service(), count)
    folder = str(_write_rules(bench.folder / service, service, tables))
    measure = bench.script("command", "apply", folder)
    governed = (it["owners"] and {f"{service}.Hidden", "Tier.Tier2"} <= {*tags_of(it)} for it in bench.tables(service))
    expect("governed tables", count, map(bool, governed))
    yield f"`omgov apply`: {count // 10:,} teams and domains, {count:,} assets and a restriction", measure

    measure = bench.script("command", "plan", folder)
    expect("empty plan", 1, ["nothing to change" in printed(bench)])
    yield "`omgov plan` of the same, unchanged", measure

    measure = bench.script("command", "access", "--team", f"{service}_0")
    expect("count of hidden tables", 1, [f"Hidden ({count:,})" in printed(bench)])
    yield "`omgov access`", measure

    measure = bench.script("command", "export", service, "--out", out := str(bench.folder / f"{service}_out"))
    files = (bench.folder / out).rglob("*.yaml")
    expect("exported descriptions", count, (it.read_text().count("By hand") for it in files))
    yield "`omgov export`", measure

    measure = bench.script("command", "claims", service, "--format=json")
    text = printed(bench)
    expect("claimed tables", count, (f'"{it}"' in text for it in tables))
    yield "`omgov claims`", measure

    measure = bench.ours("Preflight", service, only=["openmetadata.restrictions"])
    expect("check of every table", 1, [f"all {count} selected assets" in printed(bench)])
    yield "Preflight of the restriction", measure


def _write_rules(folder, service, tables):
    """One file restricts the tables, and one for each team gives ten of them their values."""
    restrict = {"tag": f"{service}.Hidden", "teams": [f"{service}_0"]}
    rule = {"select": {"service": service, "table": "t*"}, "restrict": restrict}
    files = {"platform": {"name": service, "search_access_control_is_on": True, "rules": {"hidden": rule}}}
    for start in range(0, len(tables), 10):
        name = f"{service}_{start}"
        values = {"owners": [name], "domain": name, "tier": "Tier2", "columns": {"c9": {"description": "A count"}}}
        files[name] = {
            "teams": {name: {"description": "Owns ten tables"}},
            "domains": {name: {"description": "Ten tables", "owners": [name]}},
            "assets": dict.fromkeys(tables[start : start + 10], values),
        }
    folder.mkdir()
    for name, content in files.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(content))
    return folder


def _rules_folder(bench, count):
    tables = put_tables(bench, service := new_service(), count, columns=3)
    (folder := bench.folder / service).mkdir()
    (folder / "name.yaml").write_text(f"name: {service}\n")
    for start in range(0, count, 10):
        entry = "{tier: Tier2, columns: {c0: {description: A count, tags: [" + TAG + "]}}}"
        lines = (f"  {table}: {entry}\n" for table in tables[start : start + 10])
        (folder / f"{start}.yaml").write_text("assets:\n" + "".join(lines))
    measure = bench.script("command", "validate", str(folder))
    expect("valid set", 1, [f"assets: {count}" in printed(bench).replace(",", "")])
    yield f"`omgov validate` of {count:,} assets in {count // 10:,} files", measure

    measure = bench.script("command", "plan", str(folder))
    expect("whole plan", 1, [f"{count} updated" in printed(bench).replace(",", "")])
    yield "`omgov plan` of those", measure
