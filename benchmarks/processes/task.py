"""One of our operators. Usage: task.py Operator[:shard/shards] service [s3://uri | namespace...]"""

import sys

from airflow_provider_omgov import CsvSource, IcebergSource, Selector, operators

name, service, *places = sys.argv[1:]
name, _, shard = name.partition(":")
if name == "BulkTag":
    arguments = {"select": Selector(service=service), "tags": places}
elif places[0].startswith("s3://"):
    arguments = {"source": CsvSource(service=service, uri=places[0], conn_id="minio")}
else:
    arguments = {"source": IcebergSource(service=service, conn_id="lake", include=[f"{it}.*" for it in places])}
if shard:
    arguments["shard"] = tuple(map(int, shard.split("/")))
getattr(operators, f"{name}Operator")(task_id="task", **arguments).execute({})
