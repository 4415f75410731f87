"""Applies a rule set as a task does, and prints its counts. Usage: rules_operator.py folder"""

import json
import sys

from airflow_provider_omgov.operators import ApplyRulesOperator

print(json.dumps(ApplyRulesOperator(task_id="apply", rules=sys.argv[1]).execute({})["counts"]))
