"""Seeded and short by default. `pytest tests/fuzz --hypothesis-profile=long` tries many more, and new, examples."""

from contextlib import contextmanager
from copy import deepcopy

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from airflow_provider_omgov.common.errors import ConfigurationError

LONG_RUN_FACTOR = 20
SECRET = "Zq7hunter2Zq7"


def fuzz(examples):
    is_long = settings.get_current_profile_name() == "long"
    return settings(
        max_examples=examples * LONG_RUN_FACTOR if is_long else examples,
        derandomize=not is_long,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


@contextmanager
def or_refused(kind=ConfigurationError):
    """Any other error fails the test, and so does one that quotes the secret."""
    try:
        yield
    except kind as error:
        assert SECRET not in str(error)  # noqa: PT017 (the error is optional)


def soup(*pieces, most=12):
    """Text of a grammar's own pieces, which gets further into a parser than random characters do."""
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


NAMES = st.text("ab.: >\"'\\/역é\n\t#,;-", min_size=1, max_size=6) | st.text(min_size=1, max_size=4)
JSON = st.recursive(
    st.sampled_from([None, True, "", "a", "\0", "a.b", 0, -1, 10**30, 1e300, float("nan")]) | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=3,
)


@st.composite
def mutated(draw, document, values=JSON):
    """A right document in which a few values are replaced or gone."""
    root = [deepcopy(document)]
    for _ in range(draw(st.integers(1, 2))):
        parent, key = draw(st.sampled_from(list(_places(root))))
        if parent is not root and draw(st.booleans()):
            del parent[key]
        else:
            parent[key] = draw(values)
    return root[0]


@st.composite
def garbled(draw, text, pieces):
    """A right text in which a few stretches are replaced."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.sampled_from(range(len(text) + 1)))
        text = text[:start] + draw(pieces) + text[start + draw(st.sampled_from([0, 0, 1, 4, 20])) :]
    return text


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])
