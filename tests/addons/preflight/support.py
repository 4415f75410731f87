"""Runs the preflight, and gives its rows by name."""

from dataclasses import dataclass, field

from airflow_provider_omgov.operators import PreflightOperator
from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException


@dataclass
class Outcome:
    green: bool = True
    retried: bool = False
    error: str = ""
    xcoms: dict = field(default_factory=dict)

    def xcom_push(self, key, value):
        self.xcoms[key] = value

    @property
    def report(self):
        return self.xcoms["return_value"]

    @property
    def results(self):
        return self.xcoms["checks"]

    @property
    def failures(self):
        return {failure["entity"]: failure["reason"] for failure in self.report["failures"]}

    @property
    def skipped(self):
        return {change["entity"]: change["detail"] for change in self.report["changes"]}


def preflight(**arguments):
    outcome = Outcome()
    try:
        outcome.xcoms["return_value"] = PreflightOperator(task_id="preflight", **arguments).execute({"ti": outcome})
    except (AirflowException, AirflowFailException) as error:
        outcome.green, outcome.error, outcome.retried = False, str(error), type(error) is not AirflowFailException
    return outcome
