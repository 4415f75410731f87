"""These tests hold the sandbox to the source of 1.12 and later. Those without a `needs` mark pass on a real 1.6."""

import pytest

from tests.support.payloads import ref


@pytest.fixture
def v2(server_version):
    return server_version >= (2, 0)


@pytest.fixture
def table(put_table):
    return put_table().json()


@pytest.fixture
def tag(bot, unique):
    bot.ok("PUT", "/classifications", {"name": unique, "description": "d"})
    return bot.ok("PUT", "/tags", {"name": "Restricted", "classification": unique, "description": "d"})


@pytest.fixture
def make_role(bot, unique):
    """Makes a policy of one rule, and returns a reference to a role that holds it."""

    def make(effect, operations, **condition):
        rule = {"name": "r", "effect": effect, "resources": ["All"], "operations": operations, **condition}
        bot.ok("PUT", "/policies", {"name": unique, "rules": [rule]})
        return ref(bot.ok("PUT", "/roles", {"name": unique, "policies": [unique]}), "role")

    return make


@pytest.fixture
def blocking_role(make_role, tag):
    return make_role("deny", ["ViewAll", "EditAll"], condition=f"matchAnyTag('{tag['fullyQualifiedName']}')")


@pytest.fixture
def blocked(make_person, blocking_role):
    """A user who may neither view nor edit what has `tag`."""
    return make_person(roles=[blocking_role["id"]])
