"""task.py on a SQLite catalog, in 1 GiB. Usage: in_pod.py folder argument...

The kernel refuses it more private memory than that, touched or not. The file `received` gets the bytes of its replies.
"""

import json
import os
import resource
import runpy
import sys
import threading
from http.client import HTTPConnection
from pathlib import Path

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
# Stacks and pools that are reserved and never used would count too, as they do not in a pod.
threading.stack_size(2**20)
os.environ |= {"OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
catalog = {"type": "sql", "uri": f"sqlite:///{sys.argv.pop(1)}/catalog.db"}
os.environ["AIRFLOW_CONN_LAKE"] = json.dumps({"conn_type": "omgov_iceberg", "extra": catalog})
get_response, sizes = HTTPConnection.getresponse, []


def weighing(connection):
    response = get_response(connection)
    sizes.append(response.length or 0)
    return response


HTTPConnection.getresponse = weighing
runpy.run_path(str(Path(__file__).with_name("task.py")), run_name="__main__")
Path("received").write_text(str(sum(sizes)))
