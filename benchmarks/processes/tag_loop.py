"""The script that people write: GET and PATCH one table after another. Usage: tag_loop.py database tag"""

import os
import sys

import requests

database, tag = sys.argv[1:]
tables = f"{os.environ['OPENMETADATA_URL']}/api/v1/tables"
session = requests.Session()
session.headers["Authorization"] = f"Bearer {os.environ['OPENMETADATA_TOKEN']}"
session.hooks["response"].append(lambda reply, **_: reply.raise_for_status())
label = {"tagFQN": tag, "source": "Classification", "labelType": "Manual", "state": "Confirmed"}

for listed in session.get(tables, params={"database": database, "limit": 1_000_000}).json()["data"]:
    url = f"{tables}/{listed['id']}"
    if all(it["tagFQN"] != tag for it in session.get(url, params={"fields": "tags"}).json()["tags"]):
        patch = [{"op": "add", "path": "/tags/-", "value": label}]
        session.patch(url, json=patch, headers={"Content-Type": "application/json-patch+json"})
