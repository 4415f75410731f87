"""Runs a script, and notes each request that it sends to OpenMetadata. Usage: counted.py notes script argument..."""

import runpy
import sys
from http.client import HTTPConnection
from pathlib import Path

put_request = HTTPConnection.putrequest

with Path(sys.argv[1]).open("w", buffering=1) as notes:

    def noting(connection, method, url, *arguments, **options):
        if "/api/v1/" in url:
            notes.write(f"{method} {url}\n")
        put_request(connection, method, url, *arguments, **options)

    HTTPConnection.putrequest = noting
    sys.argv = sys.argv[2:]
    runpy.run_path(sys.argv[0], run_name="__main__")
