"""Edges from a SQL script. Every statement and clause is traced, known to move no data, or refused with its line.

sqlglot only parses. Its own lineage, like the SDK's parser, passes over what it does not know, and its time doubles
with each CTE.

| Module | Job |
|---|---|
| `script` | Runs the statements in order |
| `statements`, `rewrites` | From text to trees |
| `commands`, `definitions`, `writes` | What each kind of statement does |
| `queries`, `from_clause`, `values`, `table_functions` | Where each column of a query comes from |
| `clauses`, `dialects` | What is known, and where dialects differ |
| `session`, `scope`, `relations` | Names, and what they stand for |
| `edges` | From writes to flows |
"""
