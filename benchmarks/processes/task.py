"""One of our operators. Prints its counts. Usage: task.py Operator service arguments

The arguments are JSON. In them, `source` is an s3:// URI or a list of namespaces, `select` is a selector's globs, and
each of `tests` is a quality test's arguments.
"""

import json
import sys

from airflow_provider_omgov import CsvSource, IcebergSource, QualityTest, Selector, operators

name, service, arguments = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
match arguments:
    case {"select": globs}:
        arguments["select"] = Selector(service=service, **globs)
    case {"source": str(uri)}:
        arguments["source"] = CsvSource(service=service, uri=uri, conn_id="minio")
    case {"source": namespaces}:
        arguments["source"] = IcebergSource(service=service, conn_id="lake", include=[f"{it}.*" for it in namespaces])
if "tests" in arguments:
    arguments["tests"] = [QualityTest(*test) for test in arguments["tests"]]
report = getattr(operators, f"{name}Operator")(task_id=f"{name}_{service}", **arguments).execute({})
print(json.dumps(report["counts"]))
