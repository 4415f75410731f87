"""The `omgov` command. A plan that has changes is no failure here. Usage: command.py word..."""

import sys

from airflow_provider_omgov.cli import main

_HAS_CHANGES = 2

status = main(sys.argv[1:])
sys.exit(0 if status == _HAS_CHANGES else status)
