"""Example DAGs in this process, which spares a test the start of Airflow."""

import runpy

from tests.in_airflow.support import EXAMPLES


def example_task(dag_id, task_id=None, **conf):
    """That task or the DAG's only one, rendered with the form's values, and its context."""
    dag = runpy.run_path(str(EXAMPLES / f"{dag_id}.py"))["dag"]
    [task] = [dag.get_task(task_id)] if task_id else dag.tasks
    context = {"dag": dag, "params": dag.params.dump() | conf}
    task.render_template_fields(context)
    return task, context
