import runpy

from tests.in_airflow.support import EXAMPLES

PASSWORD = "p@ss/w'rd \"7 비밀"


def example(dag_id, task_id="metadata", **params):
    """An example's task, rendered with its form's values."""
    dag = runpy.run_path(str(EXAMPLES / f"{dag_id}.py"))["dag"]
    task = dag.get_task(task_id)
    task.render_template_fields({"params": dag.params.dump() | params})
    return task


def changes(report):
    return {(change["entity"], change["action"]) for change in report["changes"]}
