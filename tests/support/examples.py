"""Example DAGs in this process, which spares a test the start of Airflow."""

import runpy

from tests.in_airflow.support import EXAMPLES


def example_task(dag_id, **conf):
    """The DAG's one task, rendered with the form's values, and its context."""
    dag = runpy.run_path(str(EXAMPLES / f"{dag_id}.py"))["dag"]
    [task], context = dag.tasks, {"dag": dag, "params": dag.params.dump() | conf}
    task.render_template_fields(context)
    return task, context
