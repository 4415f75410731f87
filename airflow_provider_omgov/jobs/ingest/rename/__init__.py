"""Moves a renamed table's curation to a new entity, since OpenMetadata cannot rename a table.

A run may be killed after any write, and the next one finishes what it finds:

1. Close the old entity. If its name is free, `retire` records its edges on it, and soft-deletes it. If another table
   has its name, that table's write hands the entity over, and holds a snapshot of it.
2. Build the new entity from the closed one or the snapshot (`arrival`). It notes what it has yet to get. If the
   server refuses it, a retired entity is restored.
3. Copy the edges and extras, and clear that note and the snapshot (`arrival.finish_renames`).

So people can edit one of the two at a time. In two cases the old entity cannot be closed first: in a swap, each waits
for the other, and the server shows no test of a deleted table. There it is closed after step 2, and step 3 brings the
late edits made on it. `planner` finds the renames and orders the steps.
"""
