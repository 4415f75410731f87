"""What the workflow's process tells the task: marked lines among whatever else it prints."""

import json
import sys
from dataclasses import asdict
from typing import Any

from airflow_provider_omgov.common.change import Change

MARK = "\x1eomgov "


def tell(**event: Any) -> None:
    sys.stdout.write(f"{MARK}{json.dumps(event)}\n")
    sys.stdout.flush()


def tell_change(change: Change) -> None:
    tell(change=asdict(change))
