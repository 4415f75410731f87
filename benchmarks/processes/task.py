"""One of our operators. Prints its counts. Usage: task.py Operator service arguments

The arguments are JSON. In them, `files` is a folder's URI, `source` is a list of namespaces, `select` is a selector's
globs, and each of `tests` is a quality test's arguments.
"""

import json
import sys

from airflow_provider_omgov import FileSource, IcebergSource, QualityTest, Selector, operators

name, service, arguments = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
match arguments:
    case {"select": globs}:
        arguments["select"] = Selector(service=service, **globs)
    case {"files": uri}:
        connection = {"conn_id": "minio"} if uri.startswith("s3:") else {}
        arguments["source"] = FileSource(service=service, uri=f"{arguments.pop('files').rstrip('/')}/", **connection)
    case {"source": namespaces}:
        arguments["source"] = IcebergSource(service=service, conn_id="lake", include=[f"{it}.*" for it in namespaces])
if "tests" in arguments:
    arguments["tests"] = [QualityTest(*test) for test in arguments["tests"]]
report = getattr(operators, f"{name}Operator")(task_id=f"{name}_{service}", **arguments).execute({})
print(json.dumps(report["counts"]))
