from tests.support.examples import example_task

PASSWORD = "p@ss/w'rd \"7 비밀"


def example(dag_id, task_id="metadata", **params):
    return example_task(dag_id, task_id, **params)[0]


def changes(report):
    return {(change["entity"], change["action"]) for change in report["changes"]}
