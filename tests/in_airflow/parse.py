"""Parses each DAG file in a process of its own, as the DAG processor does, and prints what that took."""

import json
import multiprocessing
import sys
from pathlib import Path

import kubernetes.client  # noqa: F401  (worker_pod needs it in every file; once is quicker)
from airflow.serialization import serialized_objects

try:
    from airflow.dag_processing.dagbag import DagBag
except ImportError:  # Airflow 3.1
    from airflow.models.dagbag import DagBag

SERIALIZER = getattr(serialized_objects, "DagSerialization", None) or serialized_objects.SerializedDAG


def parse(path):
    sockets = []
    sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sockets.append(event))
    bag = DagBag(path, collect_dags=False)
    dags = bag.process_file(path)
    return {
        "errors": list(bag.import_errors.values()),
        "sockets": sockets,
        "imported": sorted(sys.modules),
        "dags": [SERIALIZER.to_dict(dag)["dag"] for dag in dags],
    }


if __name__ == "__main__":
    output, *paths = sys.argv[1:]
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        Path(output).write_text(json.dumps(dict(zip(paths, pool.map(parse, paths, chunksize=1), strict=True))))
