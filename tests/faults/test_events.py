"""Ingestion under faults as Airflow runs it, with asset events and the note that keeps them for the next run."""

from contextlib import suppress
from datetime import datetime, timezone
from types import SimpleNamespace

import pytest
from airflow.sdk.execution_time.context import OutletEventAccessors

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.operators import CHANGED_TABLES
from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException
from tests.faults.line import Killed
from tests.faults.scenarios import ingesting
from tests.faults.stage import Outcome, Play
from tests.faults.test_faults import seeds_for
from tests.faults.trial import Trial


class PlayWithEvents(Play):
    def rewind(self):
        super().rewind()
        self.announced = set()

    def run(self, line):
        for make in self.tasks:
            task = make(openmetadata_conn_id=line.conn_id)
            dag_run = SimpleNamespace(start_date=datetime.now(timezone.utc))
            context = {"dag_run": dag_run, "outlet_events": OutletEventAccessors()}
            try:
                task.execute(context)
            except (Killed, AirflowException, AirflowFailException) as error:
                return Outcome(str(error) or "killed", not isinstance(error, AirflowFailException))
            self.announced |= {it.extra["fqn"] for it in context["outlet_events"][CHANGED_TABLES].asset_alias_events}
            for callback in task.on_success_callback:
                with suppress(Killed, OmgovError):  # the task has succeeded by now
                    callback(context)
        return Outcome()


@pytest.mark.parametrize("set_up", [ingesting.first_ingestion, ingesting.changed_files])
def test_every_changed_table_is_announced(stage, set_up):
    play = PlayWithEvents(stage, set_up)
    play.rewind()
    play.run(stage.lines[0])
    changed = play.announced
    assert len(changed) == 3

    for seed in seeds_for(()):
        trial = Trial(play, f"events {seed}")
        problems = (trial.with_overlap() if seed % 3 == 2 else trial.with_retries()).problems
        # A green run may fail to clear its note. That costs a second event, and the next run clears it.
        problems = [it for it in problems if not it.startswith("green, but: /database ")]
        assert (problems, changed - play.announced) == ([], set()), "\n".join([f"Seed {seed}:", *trial.story])
