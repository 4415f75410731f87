"""Has the dag-processor import once what our DAGs need. It forks for each parse, and preloads only `airflow.*`."""

import sys

from airflow.plugins_manager import AirflowPlugin


class PreloadPlugin(AirflowPlugin):
    name = "omgov"

    @classmethod
    def on_load(cls, *args: object, **kwargs: object) -> None:
        if "dag-processor" in sys.argv:
            import airflow_provider_omgov.operators  # noqa: F401
            from airflow_provider_omgov import worker_pod

            worker_pod(cpu=1)  # Kubernetes' models load when they are first used
