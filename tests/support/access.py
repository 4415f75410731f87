"""Teams, and a record of who has which rights."""

from contextlib import contextmanager

import pytest

from tests.support.payloads import add


@contextmanager
def root_roles_restored(admin):
    """A role that a test leaves on the root team would bind the people of all later tests."""
    path = "/teams/name/Organization?fields=defaultRoles"
    before = admin.ok("GET", path)
    yield
    if admin.ok("GET", path)["defaultRoles"] != before["defaultRoles"]:
        admin.ok("PATCH", f"/teams/{before['id']}", [add("/defaultRoles", before["defaultRoles"])])


@pytest.fixture
def make_team(admin, unique):
    def make(suffix, kind="Group", parent=None):
        body = {"name": unique + suffix, "teamType": kind} | ({"parents": [parent["id"]]} if parent else {})
        return admin.ok("PUT", "/teams", body)

    return make


@pytest.fixture
def member_of(make_person):
    return lambda *teams, **fields: make_person(teams=[it["id"] for it in teams], **fields)


@pytest.fixture
def rights(admin, unique):
    """Every policy, role and team, and the holders of each."""

    def listed(route, fields):
        return {it["name"]: it for it in admin.ok("GET", f"/{route}?limit=10000&include=all&fields={fields}")["data"]}

    def names(refs):
        return sorted(it["name"] for it in refs or ())

    def rights():
        roles = listed("roles", "policies,users,teams").items()
        return (
            {name: it["rules"] for name, it in listed("policies", "roles").items() if unique in name},
            {n: [names(it.get(field)) for field in ("policies", "users", "teams")] for n, it in roles if unique in n},
            {name: it["isJoinable"] for name, it in listed("teams", "parents").items() if unique in name},
        )

    return rights
