"""Brings a source's tables into OpenMetadata, and keeps them in step with it.

planner       reads both sides and orders the stages; start here
sighting      what the run knows of the source
parents       the service, database and schemas
update        one table's edit, and its writes; `creation` sends new tables in bulk
merge         that edit's rules, with `matching` (which column was which) and `departures` (columns that left)
carrying      puts back what the server drops with a name; `settings` and `foreign_keys` are parts of that
succession    whose curation a table gets, by UUID
renaming      the copies that entities hold during a rename, and the merge of edits made under both names
overtaking    makes a later change of the source wait for an unfinished rename
retirement    soft-deletes old names and dropped tables; `furnishing` carries a renamed table's extras
takeover      ends a rename whose old name is another table's

The server cannot rename a table, so its curation moves from the old name's entity, the *predecessor*, to the new
name's, the *heir*. A run may die after any step:

1. The heir is written with the predecessor's curation, and holds a copy of that, the *original*. Later edits on either
   side are told by their difference from it.
2. If the old name is free, its extras, tests and edges are copied, and it is marked as moved and soft-deleted.
   If another table has it, that table's write takes the entity, and holds the curation as it then was. This may come
   before step 1, and the heir then needs no original.
3. The heir has the last edits and drops the original. A name that was taken then drops what it held.
"""

from airflow_provider_omgov.jobs.ingest.planner import Ingestion

__all__ = ["Ingestion"]
