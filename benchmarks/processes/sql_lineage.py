"""Draws the lineage of a file of SQL. Usage: sql_lineage.py service file"""

import sys
from pathlib import Path

from airflow_provider_omgov.operators import EmitLineageOperator

service, file = sys.argv[1:]
EmitLineageOperator(task_id=f"sql_{service}", sql=Path(file).read_text(), service=service).execute({})
