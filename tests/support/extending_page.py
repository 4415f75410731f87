"""The code of docs/guides/add-a-format.md, and a database for it to read."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/guides/add-a-format.md").read_text("utf-8")
SOURCE, DAG_FILE, OPERATOR = re.findall(r"```python\n(.*?)```", PAGE, re.S)
SHOP = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, email TEXT, amount REAL, zip TEXT, photo BLOB);
INSERT INTO orders VALUES (1, 'ann@example.com', 10.5, '01234', NULL), (2, 'bo@example.com', 20, NULL, x'00ff');
CREATE TABLE "odd `name" ("a b" INT);
CREATE TABLE tmp_load (id INT);
"""


def execute(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path
