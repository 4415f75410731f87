"""What profiles and tests share. They measure a `MeasuredTable`: a local copy of the rows, or the table in an engine.

All SQL here is DuckDB's, so the local copy runs it as it is. Only an engine has it written again.
"""
