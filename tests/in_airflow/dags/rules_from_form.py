"""A rule set that cannot be read while the DAG is parsed, with approval where it is needed."""

from airflow.sdk import DAG, task

from airflow_provider_omgov import governance_tasks

with DAG("rules_from_form", params={"rules": ""}):
    governance_tasks(rules="{{ params.rules }}", approval="when_needed") >> task(task_id="after")(lambda: None)()
