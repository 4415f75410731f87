"""Each module is one work. Its `rows(bench)` runs our job and the peer, reads back what both did, and yields `Row`s.

A module may set `ONLY_ON_SANDBOX`, and `ONLY_ON_REQUEST` if it is too long for the usual run.
"""
