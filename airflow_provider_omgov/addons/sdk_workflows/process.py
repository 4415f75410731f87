"""Runs the SDK in a process of its own, which can be stopped, and whose every word is cleared of secrets."""

import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from subprocess import PIPE, STDOUT, Popen
from typing import Any

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.quoting import escaped_forms_pattern
from airflow_provider_omgov.openmetadata.http import Endpoint
from airflow_provider_omgov.openmetadata.sdk_process.events import MARK
from airflow_provider_omgov.spec.sdk_secrets import MASK

log = logging.getLogger(__name__)

# The task's own import path: `-m` would put the DAG's folder first, where a kafka.py hides the library.
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; from airflow_provider_omgov.addons.sdk_workflows.child import main; main()"
)
_QUOTED_INPUT = re.compile(r"(?<=input_value=).*?(?=, input_type=|$)", re.MULTILINE)  # pydantic may show half a secret
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_LEVELS = {"DEBUG": logging.INFO, "WARNING": logging.WARNING, "ERROR": logging.ERROR}


class Scrubber:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._patterns: list[re.Pattern[str]] = []

    def add(self, secrets: Iterable[str]) -> None:
        """Hide these secrets from now on. Output is read by the line, so each long line of a key is a secret too."""
        parts = {part for it in secrets for part in (it, *(line for line in it.splitlines() if len(line) > 7)) if part}
        if not parts <= self._secrets:
            self._secrets |= parts
            longest_first = sorted(self._secrets, key=len, reverse=True)
            self._patterns = [re.compile(escaped_forms_pattern(secret)) for secret in longest_first]

    def __call__(self, text: str) -> str:
        for pattern in (*self._patterns, _QUOTED_INPUT):
            text = pattern.sub(MASK, text)
        return text


class WorkflowProcess:
    """The workflow's process, and what it has told so far."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self.changes: list[Change] = []
        self.listed: set[str] = set()
        self.knew_lineage = self.started = self.ended = False
        self.scrub = Scrubber()
        self.scrub.add(secrets)
        self._child: Popen[str] | None = None
        self._stopped = False

    def run(
        self, config: dict[str, Any], endpoint: Endpoint, dry_run: bool, folder: str, on_start: Callable[[], object]
    ) -> None:
        self.scrub.add([endpoint.token])
        child = self._child = Popen(
            [sys.executable, "-u", "-X", "utf8", "-c", _START, *map(os.path.abspath, sys.path)],
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
            cwd=folder or None,
            encoding="utf-8",
            errors="replace",
        )
        with child:
            assert child.stdin
            assert child.stdout
            try:
                if not self._stopped:
                    request = {"config": config, "endpoint": asdict(endpoint), "dry_run": dry_run}
                    print(json.dumps(request), file=child.stdin, flush=True)
                    for line in child.stdout:
                        self._hear(line, on_start)
            finally:
                child.kill()
        if not self.ended:
            hint = "the task was stopped" if self._stopped else "if it ran out of memory, give its pod more"
            reason = f"The workflow's process ended early, with code {child.returncode}; {hint}."
            self.changes.append(Change("workflow", "failed", reason, "task"))

    def stop(self) -> None:
        self._stopped = True
        if self._child:
            self._child.kill()

    def _hear(self, line: str, on_start: Callable[[], object]) -> None:
        words, _, event = line.partition(MARK)
        if words := _COLOUR.sub("", self.scrub(words)).rstrip():
            log.log(_LEVELS.get(words.partition(" ")[0], logging.INFO), "SDK %s", words)
        match json.loads(event) if event.endswith("}\n") else None:
            case {"change": fields}:
                change = Change(**fields)
                self.changes.append(replace(change, detail=" ".join(self.scrub(change.detail).split())))
            case {"secrets": secrets}:
                self.scrub.add(secrets)
            case {"started": _}:
                self.started = True
                on_start()
            case {"listed": listed, "knew_lineage": knew_lineage}:
                self.listed, self.knew_lineage, self.ended = set(listed), knew_lineage, True
