"""Tokens in the DAG configs that OpenMetadata's UI generated. Each keeps the token of the day it was deployed."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from airflow_provider_omgov.addons.preflight.checklist import CannotRunError, Finding, absent, failed, passed, unseen
from airflow_provider_omgov.addons.preflight.server import ServerProbe, judge_life
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.openmetadata.agents import AGENT_KEYS, IN_SECRETS_MANAGER, title_and_token
from airflow_provider_omgov.openmetadata.endpoint import is_encrypted, usable_token
from airflow_provider_omgov.openmetadata.errors import ForbiddenError

MAX_BYTES = 16 * 2**20
_REDEPLOY = "redeploy it from the service's Agents tab, or all agents with openmetadata-ops.sh deploy-pipelines"
_NAME_FOLDER = "mount the folder of the generated configs on the workers, and name it in generated_configs"


def check(
    probe: ServerProbe, folder: Path, *, asked: bool, fernet_key: Callable[[], str | None], least_days: int
) -> Iterator[Finding]:
    if not folder.is_dir():
        yield absent(f"this worker has no folder {folder}", _NAME_FOLDER, asked=asked)
        return
    try:
        paths = sorted(path for path in folder.iterdir() if path.suffix == ".json")
    except OSError as error:
        yield unseen(f"{folder} cannot be listed ({error.strerror})", "let the workers' user read it")
        return
    judge = cache(partial(_judge, probe, fernet_key, least_days, asked))
    rows = []
    for path in paths:
        try:
            rows += [row.about(path.name)] if (row := _of_file(path, judge, asked)) else []
        except CannotRunError as error:  # without the server, an expired token can still be told
            rows.append(error.finding)
    yield from dict.fromkeys(row for row in rows if row.result != "passed")
    if good := sum(row.result == "passed" for row in rows):
        yield passed(f"the server accepts the tokens of {good} of {len(rows)} configs in {folder}")
    if not rows:
        yield absent(f"{folder} holds no generated config", _NAME_FOLDER, asked=asked)


def _of_file(path: Path, judge: Callable[[str], Finding], asked: bool) -> Finding | None:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        return unseen(f"it cannot be read ({error.strerror})", "let the workers' user read it")
    if len(content) > MAX_BYTES:
        return absent(f"it is over {MAX_BYTES >> 20} MiB, which no config is", "move it elsewhere", asked=asked)
    try:
        agent = title_and_token(json.loads(content))
    except (ValueError, RecursionError):
        if any(f'"{key}"'.encode() in content for key in AGENT_KEYS):
            return failed("the config is cut short or damaged, so its DAG cannot load", _REDEPLOY)
        return absent("it is not JSON", f"if it is an agent's config, {_REDEPLOY}", asked=asked)
    if agent is None:
        return None
    title, token = agent
    finding = judge(token)
    return replace(finding, found=f"the token of agent {title} {finding.found}")


def _judge(
    probe: ServerProbe, fernet_key: Callable[[], str | None], least_days: int, asked: bool, stored: str
) -> Finding:
    if stored.startswith(IN_SECRETS_MANAGER):
        return absent("is read from a secrets manager at each run", "check it there", asked=asked)
    try:
        token = usable_token(stored, fernet_key() if is_encrypted(stored) else None, "the config")
    except ConfigurationError:
        if is_encrypted(stored):
            fix = "set the fernet_key extra of the OpenMetadata connection to the server's FERNET_KEY"
            return unseen("is encrypted, and the connection has no key that opens it", fix)
        return failed("is missing or garbled", _REDEPLOY)
    life = judge_life(token, least_days, f"give its bot a new token if it has none yet, then {_REDEPLOY}")
    if life.result == "failed":
        return life
    try:
        probe.user_of(token)
    except CannotRunError:
        raise
    except OmgovError as error:
        if isinstance(error, ConfigurationError) and not isinstance(error, ForbiddenError):
            return failed("is stale: the server refuses it (401)", _REDEPLOY)
        finding = Finding.of_error(error, "run again")
        return replace(finding, found=f"could not be tried: {finding.found}")
    return life
