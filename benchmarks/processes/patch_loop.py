"""What people write: list the tables, then PATCH one after another. Usage: patch_loop.py database team tag..."""

import os
import sys

import requests

database, team, *tags = sys.argv[1:]
api = f"{os.environ['OPENMETADATA_URL']}/api/v1"
session = requests.Session()
session.headers["Authorization"] = f"Bearer {os.environ['OPENMETADATA_TOKEN']}"
session.hooks["response"].append(lambda reply, **_: reply.raise_for_status())

owner = {"id": session.get(f"{api}/teams/name/{team}").json()["id"], "type": "team"}
labels = [{"tagFQN": tag, "source": "Classification", "labelType": "Manual", "state": "Confirmed"} for tag in tags]
patch = [{"op": "add", "path": "/owners", "value": [owner]}]
patch += [{"op": "add", "path": "/tags/-", "value": label} for label in labels]
for table in session.get(f"{api}/tables", params={"database": database, "limit": 1_000_000}).json()["data"]:
    session.patch(f"{api}/tables/{table['id']}", json=patch, headers={"Content-Type": "application/json-patch+json"})
