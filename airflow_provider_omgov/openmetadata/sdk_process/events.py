"""What the workflow's process tells the task: marked lines among whatever else it prints."""

import json
import sys
from dataclasses import asdict
from typing import Any

MARK = "\x1eomgov "


def tell(**event: Any) -> None:
    sys.stdout.write(f"{MARK}{json.dumps(event, default=asdict)}\n")
    sys.stdout.flush()
