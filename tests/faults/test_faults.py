"""docs/faults.md describes the method. OMGOV_FAULT_SEEDS=500 runs that many seeds, and 17-18 only seed 17."""

import os

import pytest

import tests.faults.scenarios  # noqa: F401
from airflow_provider_omgov import operators
from airflow_provider_omgov.openmetadata import patch
from tests.faults.line import FAULTS
from tests.faults.stage import SCENARIOS, Play
from tests.faults.trial import Trial
from tests.support.tasks import RUNNABLE

WITHOUT_A_SCENARIO = {
    operators.GovernanceGateOperator: "it only reads",
    operators.PreflightOperator: "it only reads",
}


def seeds_for(declared):
    default = "3" if operators.IngestionWorkflowOperator in declared else "6"  # each run of the SDK takes a second
    return range(*map(int, os.environ.get("OMGOV_FAULT_SEEDS", default).split("-")))


@pytest.mark.parametrize("name", SCENARIOS)
def test_faults_and_a_second_writer_leave_the_catalog_of_an_undisturbed_run(stage, name):
    set_up, declared = SCENARIOS[name]
    play = Play(stage, set_up)
    assert {task.func for task in play.tasks} == set(declared)
    assert play.writes
    written = " ".join(str(value) for path, value in play.expected.items() if not path.startswith(("/tag ", "/user ")))
    assert [edit for edit in play.edits if edit.leaves not in written] == []

    failed = {}
    for seed in seeds_for(declared):
        trial = Trial(play, f"{name} {seed}")
        if (trial.with_overlap() if seed % 3 == 2 else trial.with_retries()).problems:
            failed[seed] = trial
    if failed:
        shortest = min(failed, key=lambda seed: len(failed[seed].story))
        lines = [f"Seed {seed}: {trial.problems[0]}" for seed, trial in failed.items()]
        lines += [f"\nSeed {shortest}:", *failed[shortest].story, *failed[shortest].problems]
        pytest.fail("\n".join(lines), pytrace=False)


def test_every_kind_of_fault_is_injected(stage):
    play, missing = Play(stage, SCENARIOS["first_restriction"][0]), set(FAULTS)
    for seed in range(100):
        if missing:
            missing -= Trial(play, seed).with_retries().faults
    assert not missing


def test_a_patch_without_its_condition_is_caught(stage, monkeypatch):
    play = Play(stage, SCENARIOS["curation"][0])
    monkeypatch.setattr(patch, "unchanged", lambda entity: patch.expect("/id", entity.id))
    monkeypatch.setattr(patch, "_may_lock", lambda *_: False)
    assert any("/owners/" in problem for seed in range(100) for problem in Trial(play, seed).with_retries().problems)


def test_every_writing_operator_has_a_scenario():
    covered = {operator for _, declared in SCENARIOS.values() for operator in declared}
    assert {*RUNNABLE.values()} - covered == WITHOUT_A_SCENARIO.keys()
