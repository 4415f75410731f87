"""`omgov verify`, on sandboxes of its own: sound ones, and ones behind a proxy that misbehaves."""

import json
import os
import re
import signal
import tempfile
from contextlib import closing
from dataclasses import dataclass, replace

import pytest
from requests import Response
from requests.adapters import HTTPAdapter

from airflow_provider_omgov.sandbox.kinds import KINDS
from airflow_provider_omgov.verify import cleanup, verification
from airflow_provider_omgov.verify.names import DESCRIPTION, RunNames
from tests.faults.world import World
from tests.support.caller import Caller
from tests.support.proxy import Proxy, Reply, Request
from tests.support.tasks import connect

ADMIN = ("--admin-conn-id", "as_admin")
USERS = ("blocked user", "excepted user")
REFUSED = Reply.of(403, {"message": "no"})
SWALLOWED = Reply.of(200, {})


class DirectRequest(Request):
    def forward(self):
        return self.upstream.answer(self.method, self.target, self.headers, self.body)


class DirectProxy(Proxy):
    """Hands requests to a sandbox without a socket. A run sends a thousand, and sockets would triple its time."""

    def __init__(self, world):
        super().__init__(None)
        self._world = world

    def send(self, sent, **_):
        reply = self._answer(DirectRequest(sent.method, sent.path_url, sent.headers, sent.body or b"", self._world))
        response = Response()
        response.request, response.status_code, response._content = sent, reply.status, reply.body
        return response


@dataclass
class Site:
    proxy: Proxy
    admin: Caller

    def everything(self):
        """Every entity, as it is stored. The types hold the custom properties."""
        routes = (it.path for it in KINDS.values() if it.name != "type")
        return {it: self.admin.ok("GET", f"/{it}?limit=1000&include=all")["data"] for it in routes}

    def rewrite(self, method, path, old, new):
        """Make the server store something else than it is sent."""
        self.proxy.on(method, path, lambda it: replace(it, body=re.sub(old, new, it.body)).forward(), times=-1)

    def leave_run(self):
        names = RunNames()
        self.admin.ok("POST", "/classifications", {"name": names.run, "description": DESCRIPTION})
        self.admin.ok("POST", "/teams", {"name": names.blocked_team, "teamType": "Group"})
        return names

    def has(self, names):
        return names.run in json.dumps(self.everything())


@pytest.fixture
def proxy():
    """In place of the one in front of the session's server."""


@pytest.fixture
def site(request, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with closing(World(getattr(request, "param", None))) as world, DirectProxy(world) as proxy:
        monkeypatch.setattr(HTTPAdapter, "send", proxy.send)
        for conn_id, caller in (("openmetadata_default", world.bot), ("as_admin", world.admin)):
            connect(monkeypatch, conn_id, conn_type="omgov", host=proxy.url, password=caller.token)
        yield Site(proxy, world.admin)


@pytest.fixture
def verify(omgov, site):
    def verify(*words):
        run = omgov("verify", "--format", "json", *words)
        run.failed, run.unchecked = (
            {it["name"]: it["detail"] for it in run.json.get("checks", ()) if it["status"] == status}
            for status in ("failed", "not checked")
        )
        return run

    return verify


@pytest.fixture
def only(monkeypatch):
    """Saves time by running only these checks, and those that they need."""
    checks = {it.name: it for it in verification.CHECKS}

    def needed(names):
        return {it for name in names for it in (name, *needed(checks[name].needs))}

    return lambda *names: monkeypatch.setattr(
        verification, "CHECKS", [checks[it] for it in checks if it in needed(names)]
    )


def drop_patches(word):
    """Answers a patch that has this word as if it had been stored."""
    return lambda it: word in it.body and replace(it, method="GET", body=b"").forward()


@pytest.mark.parametrize("site", ["1.12", "2.1"], indirect=True)
def test_all_holds_and_only_the_property_stays(site, omgov, tmp_path):
    before = site.everything()
    run = omgov("verify", *ADMIN)
    assert (run.status, "warning" in run.err) == (0, False), run.out
    assert ": 17 held, 0 failed, 0 not checked." in run.out
    assert re.search(r"(?m)^blocked user +held ", run.out)
    assert site.everything() == before
    assert list(tmp_path.glob("*.lock")) == []

    types = site.admin.ok("GET", "/metadata/types?limit=100")["data"]
    stored = (site.admin.ok("GET", f"/metadata/types/{it['id']}?fields=customProperties") for it in types)
    defined = sorted(it["name"] for it in stored if it.get("customProperties"))
    assert f'defined the custom property "omgov" for {", ".join(defined)}, as' in run.out


def test_what_needs_an_admin_is_not_checked(site, verify, only):
    only(*USERS)
    before = site.everything()
    run = verify()
    assert (run.status, run.failed) == (3, {})
    assert (set(USERS) <= set(run.unchecked), "give --admin-conn-id" in run.out) == (True, True)
    assert site.everything() == before


def test_a_bot_that_may_not_give_roles_leaves_the_restriction_unchecked(site, verify, only):
    only("restrict")
    site.proxy.on("PATCH", "/teams/", REFUSED, times=-1)
    run = verify()
    assert (run.status, run.failed, list(run.unchecked)) == (3, {}, ["restrict"])


def test_users_who_cannot_log_in_or_see_anything_prove_nothing(site, verify, only):
    def refuse_users(request):
        return request.headers["Authorization"].removeprefix("Bearer ") in tokens and REFUSED

    def log_in(request):
        tokens.append(json.loads((reply := request.forward()).body)["accessToken"])
        return reply

    only(*USERS)
    tokens = []
    site.proxy.on("POST", "/users/login", Reply.of(501, {"message": "not implemented"}))
    site.proxy.on("POST", "/users/login", log_in)
    site.proxy.on("GET", "/sampleData", refuse_users, times=-1)
    run = verify(*ADMIN)
    assert (run.status, run.failed, tuple(run.unchecked)) == (3, {}, USERS)
    assert "as with SSO" in run.unchecked["blocked user"]
    assert "refused even the sample of offers" in run.unchecked["excepted user"]


def test_no_password_or_token_is_shown_though_the_server_repeats_it(site, verify, only):
    def repeat(request):
        return Reply.of(400, {"message": f"{request.headers['Authorization']} sent {request.body.decode()}"})

    only("blocked user", "glossary")
    site.proxy.on("POST", "/users", repeat)
    site.proxy.on("*", "/glossaries", lambda it: it.body and repeat(it), times=-1)
    run = verify(*ADMIN, "--verbose")
    [password] = [json.loads(it.body)["password"] for it in site.proxy.requests if it.path == "/users" and it.body]
    tokens = {it.headers["Authorization"].removeprefix("Bearer ") for it in site.proxy.requests}
    assert list(run.failed) == ["glossary", "blocked user"]
    assert [it for it in (password, *tokens) if it in run.out + run.err] == []


class TestAServerThatAnswers200AndDoesWrong:
    def test_ingestion(self, site, verify):
        site.rewrite("PUT", "/tables", b'"LONG"', b'"INT"')
        site.rewrite("POST", "/tables", b'"LONG"', b'"INT"')
        run = verify()
        assert (run.status, list(run.failed), len(run.unchecked)) == (1, ["ingest"], 14)

    def test_a_second_run_of_no_job_proves_nothing(self, site, verify, only):
        only("edit", "second run")
        site.proxy.on("PATCH", "/tables/", lambda it: b'"stock"' in it.body and REFUSED, times=-1)
        run = verify(*ADMIN)
        assert (list(run.failed), list(run.unchecked)) == (["edit"], ["second run"])

    def test_each_job(self, site, verify):
        def patch_table(request):
            if b'"stock"' in request.body:
                overwrite = {
                    "op": "add",
                    "path": "/description",
                    "value": "A throwaway table of omgov verify, altered.",
                }
                return replace(request, body=json.dumps([*json.loads(request.body), overwrite]).encode()).forward()
            return drop_patches(b'"/owners')(request) or drop_patches(b".Tagged")(request)

        before = site.everything()
        site.proxy.on("PATCH", "/tables/", patch_table, times=-1)
        site.proxy.on("PATCH", "/teams/", drop_patches(b"defaultRoles"), times=-1)
        site.rewrite("*", "/glossaryTerms", b"Turnover", b"Other")
        site.rewrite("*", "/lineage", rb"orders\.id", b"orders.email")
        site.rewrite("PUT", "/sampleData", rb"\*{8}", b"ada@example.com")
        site.rewrite("PUT", "/failedRowsSample", rb"\*{8}", b"cy@example.com")
        site.proxy.on("PUT", "/tableProfile", SWALLOWED, times=-1)
        run = verify(*ADMIN)
        jobs = ["edit", "tag", "curate", "glossary", "lineage", "sample", "profile", "test", "restrict", "second run"]
        assert (run.status, run.json["status"], list(run.failed)) == (1, "error", jobs)
        assert list(run.unchecked) == [*USERS, "rename", "withdrawal"]
        assert site.everything() == before

    @pytest.mark.parametrize("site", ["1.13"], indirect=True)
    def test_access_and_withdrawal(self, site, verify, only):
        def as_admin(request):
            return replace(request, headers={"Authorization": f"Bearer {site.admin.token}"}).forward()

        def hide_orders(request):
            is_users = ("POST", "/users/login") in site.proxy.all_writes and "Profile" not in request.path
            reply = request.forward()
            return REFUSED if is_users and b'"name":"orders"' in reply.body and b"sampleData" in reply.body else reply

        only(*USERS, "withdrawal")
        ids = {it["id"] for entities in site.everything().values() for it in entities}  # none of these is written to
        site.proxy.on("GET", "/failedRowsSample", as_admin, times=-1)
        site.proxy.on("GET", "/sampleData", hide_orders, times=-1)
        site.proxy.on("DELETE", "/lineage", SWALLOWED, times=-1)
        run = verify(*ADMIN)
        assert list(run.failed) == [*USERS, "withdrawal"]
        assert run.failed["blocked user"].endswith("given the failed rows of customers, the failed rows of orders.")
        assert run.failed["excepted user"].endswith("refused the sample of orders.")
        assert [path for _, path in site.proxy.all_writes if "/system" in path or ids & {*path.split("/")}] == []

    def test_a_rename_and_the_clean_up_which_the_next_run_finishes(self, site, verify, only):
        only("rename", "glossary")
        before = site.everything()
        site.proxy.on("*", "/lineage", lambda it: b"clients" in it.body and SWALLOWED, times=-1)
        site.proxy.on("DELETE", "/glossaries/", SWALLOWED)
        run = verify(*ADMIN)
        assert list(run.failed) == ["rename", "clean-up"]
        assert "still has the glossary omgov_verify_" in run.failed["clean-up"]

        only("set-up")
        assert "Removed what the earlier run" in "".join(verify(*ADMIN).json["notes"])
        assert site.everything() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_after_the_clean_up(site, verify, number):
    before = site.everything()
    site.proxy.on("PATCH", "/tables/", lambda _: os.kill(os.getpid(), number))
    run = verify(*ADMIN)
    assert (run.status, run.json["status"], run.failed) == (128 + number, "stopped", {})
    assert run.unchecked["withdrawal"] == "The run was stopped."
    assert site.everything() == before


def test_only_runs_that_have_surely_ended_are_removed(site, verify, only, monkeypatch):
    only("set-up")
    killed, alive, elsewhere = (site.leave_run() for _ in range(3))
    namesake = RunNames()
    site.admin.ok("POST", "/classifications", {"name": namesake.run, "description": "Ours."})
    site.admin.ok("POST", "/teams", {"name": (similar := f"{elsewhere.blocked_team}_2"), "teamType": "Group"})
    with cleanup.running(killed):
        pass
    with cleanup.running(alive):
        notes = "".join(verify(*ADMIN).json["notes"])
    assert list(map(site.has, (killed, alive, elsewhere))) == [False, True, True]
    assert f"{elsewhere.run} may be under way" in notes

    monkeypatch.setattr(cleanup, "ABANDONED_AFTER_SECONDS", 0)
    verify(*ADMIN)
    assert {*re.findall(r"omgov_verify_\w+", json.dumps(site.everything()))} == {namesake.run, similar}


def test_a_token_that_could_not_clean_up_writes_nothing(site, verify):
    rule = {"name": "keep", "effect": "deny", "resources": ["glossary"], "operations": ["Delete"]}
    site.admin.ok("POST", "/policies", {"name": "keep", "rules": [rule]})
    role = site.admin.ok("POST", "/roles", {"name": "keep", "policies": ["keep"]})
    giving = {"op": "add", "path": "/roles/0", "value": {"id": role["id"], "type": "role"}}
    site.admin.ok("PATCH", f"/users/{site.admin.ok('GET', '/users/name/ingestion-bot')['id']}", [giving])
    run = verify()
    assert (run.status, site.proxy.all_writes) == (1, [])
    assert "may not delete a glossary" in run.err
