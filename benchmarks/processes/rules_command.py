"""Applies a rule set as `omgov apply` does. Usage: rules_command.py folder"""

import sys

from airflow_provider_omgov.cli import main

sys.exit(main(["apply", sys.argv[1]]))
