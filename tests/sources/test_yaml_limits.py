import pytest

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources import yaml_nodes
from airflow_provider_omgov.sources.documents import read_yaml


def doubling(first, later):
    return "\n".join([f"a0: &a0 {first}", *(f"a{n + 1}: &a{n + 1} {later.replace('#', str(n))}" for n in range(60))])


@pytest.mark.parametrize(
    "text",
    [
        doubling("[x]", "[*a#, *a#]"),
        doubling("{k: v}", "{<<: [*a#, *a#]}"),
        f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 200}]",
    ],
    ids=["lists", "merges", "long text"],
)
def test_aliases_count_as_what_they_stand_for(text):
    with pytest.raises(ConfigurationError, match=r"a\.yaml is too large: with its aliases written out"):
        read_yaml(text.encode(), "a.yaml")


@pytest.mark.parametrize("data", [b"- 1\n" * 101, b"\n" * 16_000_001], ids=["values", "characters"])
def test_a_file_past_the_limit_is_refused(monkeypatch, data):
    monkeypatch.setattr(yaml_nodes, "MAX_VALUES", 100)
    with pytest.raises(ConfigurationError, match="too large"):
        read_yaml(data, "a.yaml")


def test_aliases_cannot_nest_past_the_limit():
    chain = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(900))
    with pytest.raises(ConfigurationError, match="line 101: it nests deeper than the limit of 100 levels"):
        read_yaml(chain.encode(), "a.yaml")


def test_ordinary_aliases_work():
    text = b"base: &base {a: 1, b: [x, y]}\nmore: {<<: *base, a: 2}\nsame: *base"
    base = {"a": "1", "b": ["x", "y"]}
    assert read_yaml(text, "a.yaml") == {"base": base, "more": base | {"a": "2"}, "same": base}
