"""FQNs, edge ends, globs and addresses."""

import re
from itertools import accumulate
from urllib.parse import quote

from hypothesis import example, given
from hypothesis import strategies as st

from airflow_provider_omgov import IcebergSource
from airflow_provider_omgov.jobs.ingest.columns.matching import loosely
from airflow_provider_omgov.jobs.lineage.locations import Dataset, normal, printable
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.reporter.records import End
from airflow_provider_omgov.sources.iceberg.reader import _may_hold_any
from airflow_provider_omgov.sources.iceberg.settings import public
from airflow_provider_omgov.spec.globs import matches
from tests.fuzz.support import NAMES, SECRET, fuzz, or_refused, soup

AZURE = "abfss://raw@acct.dfs.core.windows.net"
WORDS = st.text("ab", min_size=1, max_size=2)


@fuzz(100)
@given(st.lists(NAMES | NAMES.map(lambda name: name * 70), min_size=1, max_size=4))
def test_any_names_make_an_fqn_that_splits_into_them(given):
    legal = tuple(map(names.entity_name, given))
    assert names.split(names.join(*legal)) == legal
    for name in (*legal, *names.column_names(given)):
        assert len(name.encode("utf-16-le")) <= 512
        assert not re.search(r'::|[>"\x00-\x1f]', name)


def test_a_column_stored_under_a_longer_escaped_name_is_still_the_same():
    assert loosely(names.escape("x>" * 99)) == loosely(names.column_name("x>" * 99))


@fuzz(60)
@given(st.lists(st.text('a.:>"\n\r\t_역', min_size=1, max_size=6), min_size=1, max_size=4))
def test_an_fqn_gives_back_the_names_that_people_know(given):
    assert names.place(names.join(*map(names.entity_name, given))) == tuple(given)


@fuzz(50)
@given(st.lists(NAMES | NAMES.map(lambda end: "x" * 255 + end), unique=True, max_size=5))
def test_distinct_columns_keep_distinct_names(given):
    assert len(set(names.column_names(given))) == len(given)


@fuzz(100)
@given(st.sampled_from(["", "table:", "topic:", "other:"]), soup("a", "b.", "a.b.c.", ".", '"', '"a.b"', ":", " "))
def test_a_reported_end_splits_as_any_fqn_does(kind, fqn):
    with or_refused(ValueError):
        end = End.of(kind + fqn)
        assert end.parts == names.split(kind + fqn if kind == "other:" else fqn)
        assert end.kind == ("topic" if kind == "topic:" else "table")


def by_hand(name, glob):
    if glob[:1] == "*":
        return any(by_hand(name[start:], glob[1:]) for start in range(len(name) + 1))
    return glob[0] in ("?", name[0]) and by_hand(name[1:], glob[1:]) if name and glob else name == glob


@fuzz(100)
@given(st.text("aA./\n+\\", max_size=4), st.text("aA./\n+\\**??", min_size=1, max_size=4))
def test_globs_agree_with_a_matcher_written_out(name, glob):
    assert matches(name, glob) == by_hand(name, glob)


@fuzz(60)
@given(st.text("az[]!-^\\*&~|", min_size=1, max_size=8))
def test_any_glob_can_be_used_and_matches_itself(glob):
    assert matches(glob, glob)
    assert matches("\0", glob) in (True, False)


GLOBS = st.lists(soup("a", "b", ".", "*", "?", "[ab]", "[!a]", "[.]", most=5).filter(bool), max_size=2)


@fuzz(150)
@given(st.lists(WORDS, min_size=1, max_size=3), WORDS, GLOBS, GLOBS)
def test_no_namespace_that_holds_a_selected_table_is_passed_over(namespace, table, include, exclude):
    source = IcebergSource(service="s", conn_id="c", include=include, exclude=exclude)
    if source.selects(".".join([*namespace, table])):
        assert all(_may_hold_any(source, above) for above in accumulate((part,) for part in namespace))


@fuzz(100)
@given(
    st.sampled_from(["postgres", "jdbc:mysql", "S3A", "https"]),
    st.sampled_from(["", "me", "me%40corp"]),
    soup(*"@:/?#%=; ", "x", most=2),
    st.sampled_from(["db", "db:5432"]),
    st.sampled_from(["", "/", "/shop.orders", f"/a?password={SECRET}", f"?token={SECRET}"]),
)
@example("postgres", "me", "@", "db", "")
def test_no_password_is_shown(scheme, user, middle, host, rest):
    uri = f"{scheme}://{user}:{SECRET}{middle}{SECRET}@{host}{rest}"
    for shown in (printable(uri), str(Dataset.at(uri)), public(uri)):
        assert SECRET.lower() not in shown.lower()
        assert f"://{host}" in shown


@fuzz(100)
@given(st.sampled_from(["s3://b", "hdfs://nn:8020", AZURE, "file://"]), st.text("a/@:=.% ", max_size=8))
@example("hdfs://nn:8020", "kim@corp/")
@example(AZURE, "")
def test_an_address_without_a_password_stays_whole(root, path):
    for address in (f"{root}/x{path}x", f"{root}/x{quote(path)}x"):
        assert normal(address) == Dataset.at(address).address == address
