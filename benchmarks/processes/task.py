"""One of our operators. Usage: task.py Operator[:shard/shards] service (s3://uri | namespace... | tag | team)"""

import sys

from airflow_provider_omgov import CsvSource, IcebergSource, QualityTest, Selector, operators

name, service, *places = sys.argv[1:]
name, _, shard = name.partition(":")
if name == "BulkTag":
    arguments = {"select": Selector(service=service), "tags": places}
elif name == "RestrictAccess":
    arguments = {"select": Selector(service=service), "tag": f"{service}.Hidden", "teams": places}
elif places[0].startswith("s3://"):
    arguments = {"source": CsvSource(service=service, uri=places[0], conn_id="minio")}
else:
    arguments = {"source": IcebergSource(service=service, conn_id="lake", include=[f"{it}.*" for it in places])}
if name == "QualityTests":
    arguments["tests"] = [
        QualityTest("*", "columnValuesToBeUnique", "code"),
        QualityTest("*", "columnValuesToBeBetween", "riders", {"minValue": 0}),
    ]
if shard:
    arguments["shard"] = tuple(map(int, shard.split("/")))
getattr(operators, f"{name}Operator")(task_id="task", **arguments).execute({})
