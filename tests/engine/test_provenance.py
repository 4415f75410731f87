"""The rule of provenance, and random histories of tasks and a person on one field."""

import random

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.engine.provenance.rule import Action, Claims, Holder
from airflow_provider_omgov.engine.restrictions import selector_json
from airflow_provider_omgov.jobs.govern.curate.fields import OwnersField
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.wire import Ref

CLAIMS = Claims(["mine", "shared"], {"other": ["shared", "theirs"]})


def teams(names):
    return [Ref(id=it, name=it, type="team") for it in (name.removeprefix("team:") for name in names)]


@pytest.mark.parametrize(
    ("stored", "wanted", "options", "action"),
    [
        (None, "new", {}, Action.WRITE),
        (None, "mine", {}, Action.WRITE),
        (None, "mine", {"keep_cleared": True}, Action.REFUSE),
        (None, "new", {"keep_cleared": True}, Action.WRITE),
        (None, None, {}, Action.LEAVE),
        ("mine", "new", {}, Action.WRITE),
        ("mine", "mine", {}, Action.CLAIM),
        ("mine", None, {}, Action.WITHDRAW),
        ("shared", None, {}, Action.LEAVE),
        ("shared", "new", {}, Action.REFUSE),
        ("shared", "new", {"change_replaces": Holder.SHARED}, Action.WRITE),
        ("theirs", "theirs", {}, Action.CLAIM),
        ("theirs", "new", {"change_replaces": Holder.SHARED}, Action.REFUSE),
        ("theirs", "new", {"change_replaces": Holder.OTHERS}, Action.WRITE),
        ("theirs", "mine", {"change_replaces": Holder.OTHERS}, Action.REFUSE),
        ("typed", "typed", {}, Action.LEAVE),
        ("typed", None, {"overwrite": True}, Action.LEAVE),
        ("typed", "new", {"change_replaces": Holder.OTHERS}, Action.REFUSE),
        ("typed", "new", {"change_replaces": Holder.PERSON}, Action.WRITE),
        ("typed", "mine", {"change_replaces": Holder.PERSON}, Action.REFUSE),
        ("typed", "mine", {"overwrite": True}, Action.WRITE),
    ],
)
def test_the_rule(stored, wanted, options, action):
    assert CLAIMS.decide(stored, wanted, **options) is action


def run_all(asset, tasks, rng):
    """Run every task once, in a random order, and return the owner. One without a team has left the asset."""
    for name, (team, overwrite, prune) in rng.sample(sorted(tasks.items()), len(tasks)):
        field = OwnersField(asset, "owners", teams, lambda it, me=name, team=team: it != me or bool(team))
        if team:
            field.declare(name, [team], overwrite=overwrite)
        else:
            (field.withdraw if prune else field.leave)(name)
        field.hand_over()
    return asset.owners[0].id if asset.owners else None


@pytest.mark.parametrize("may_overwrite", [False, True])
def test_any_history_settles_on_a_declared_value_or_the_persons(may_overwrite):
    for seed in range(150):
        rng, asset, tasks, typed = random.Random(seed), Asset.new("table", "s", "d", "x", "t"), {}, None
        may_be_replaced = False
        for _ in range(8):
            for name in rng.sample("abc", rng.randint(1, 3)):
                tasks[name] = rng.choice([None, None, *"xyz"]), may_overwrite and rng.random() < 0.5, rng.random() < 0.5
            if rng.random() < 0.2:
                typed, may_be_replaced = rng.choice(["typed", None]), False
                asset.owners = teams([typed] if typed else [])
            declared = {team for team, _, _ in tasks.values() if team}
            overwriting = {team for team, overwrite, _ in tasks.values() if team and overwrite}
            may_be_replaced = may_be_replaced or bool(overwriting)

            owner = run_all(asset, tasks, rng)
            if typed and not (may_be_replaced and asset.state.values):  # it comes back when the last claim goes
                assert owner == typed, seed
            else:
                assert owner in {*declared, "typed"} or not declared, seed
            if overwriting:  # one that has lost may have to note it, or learn that the winner no longer overwrites
                run_all(asset, tasks, rng)
                owner = run_all(asset, tasks, rng)
                assert owner in overwriting, seed
            settled = asset.as_json()
            assert (run_all(asset, tasks, rng), asset.as_json()) == (owner, settled), seed


def test_a_selector_with_a_set_is_stored_the_same_by_every_process():
    assert selector_json(Selector(service="s", table=set("hgfedcba")))["table"] == list("abcdefgh")
