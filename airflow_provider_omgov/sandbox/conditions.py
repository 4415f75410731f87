"""The conditions of policy rules: the part of Spring's expression language that joins the server's functions."""

import ast
import re
from collections.abc import Callable
from functools import cache, partial

from airflow_provider_omgov.sandbox import releases
from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.kinds import KINDS
from airflow_provider_omgov.sandbox.sdk import Json, without_nulls
from airflow_provider_omgov.sandbox.store import EntityStore

# Each function, with the kind that its arguments name.
_FUNCTIONS = {
    **dict.fromkeys(("noOwner", "isOwner", "isReviewer", "hasDomain", "noDomain", "matchTeam")),
    **dict.fromkeys(("matchAnyTag", "matchAllTags", "matchAnyCertification"), "tag"),
    "inAnyTeam": "team",
    "hasAnyRole": "role",
}
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|&&|\|\||!|\w+""")
_OPERATORS = {"&&": "and", "||": "or", "!": "not", "and": "and", "or": "or", "not": "not"}
_UNSAFE = (
    *("T(", "new ", "System.", "Runtime", "getClass", "ClassLoader"),
    *("forName", "exec", "eval", "ProcessBuilder", "java.lang.reflect"),
)
_BY_SERVICE = "matchAnyServiceName"
_NAMING = {"tag": "matchAnyTag|matchAllTags", "service": _BY_SERVICE}
_TEXT = "'(?:[^']|'')*'"


def check(store: EntityStore, condition: str) -> None:
    # The server searches the whole text for these, string literals included.
    if unsafe := next((it for it in _UNSAFE if it in condition), None):
        raise BadRequest(f"Expression contains potentially unsafe pattern: {unsafe}.")
    known = {*_FUNCTIONS, *_OPERATORS, *([_BY_SERVICE] if releases.SERVICE_CONDITIONS.applies() else ())}
    if unknown := set(re.findall(r"\b(\w+)\s*\(", condition, re.ASCII)) - known:
        raise BadRequest(f"Function '{min(unknown)}' is not allowed in policy expressions.")
    holds(condition, partial(_check_call, store))


def _check_call(store: EntityStore, function: str, arguments: list[str]) -> bool:
    if function == _BY_SERVICE:  # assumed to be as strict as the functions that name tags and teams
        services = {it.name for kind in KINDS if kind.endswith("Service") for it in store.listing(kind)}
        if missing := set(arguments) - services:
            raise BadRequest(f"Failed to evaluate - service instance for {min(missing)} not found")
        return True
    if function not in _FUNCTIONS or (arguments and not _FUNCTIONS[function]):
        raise BadRequest(f"Failed to evaluate - no such function: {function}")
    for name in arguments:
        entity = store.find(kind := str(_FUNCTIONS[function]), name)
        if not entity or entity.deleted:
            raise BadRequest(f"Failed to evaluate - {kind} instance for {name} not found")
    return True


def holds(condition: str, ask: Callable[[str, list[str]], bool]) -> bool:
    """Evaluate a condition. Every call in it is put to `ask`, even where the result is already decided."""

    def evaluate(node: ast.expr) -> bool:
        match node:
            case ast.BoolOp(op=operator, values=operands):
                results = [evaluate(operand) for operand in operands]
                return all(results) if isinstance(operator, ast.And) else any(results)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return not evaluate(operand)
            case ast.Name(id="false"):
                return False
            case ast.Name(id=function):
                return ask(function, [])
            case ast.Call(func=ast.Name(id=function), args=args, keywords=[]):
                texts = [arg.value for arg in args if isinstance(arg, ast.Constant) and isinstance(arg.value, str)]
                if len(texts) == len(args):
                    return ask(function, texts)
        raise BadRequest(f"Failed to evaluate - {ast.unparse(node)}")

    return evaluate(_parse(condition))


def follow(store: EntityStore, naming: str, old: str, new: str | None) -> None:
    """Rename a tag or service in every condition, or take it out. A rule with no condition applies to everything."""
    before, after = (name and "'{}'".format(name.replace("'", "''")) for name in (old, new))
    emptied = "false" if releases.DELETED_NAMES_BECOME_FALSE.applies() else ""

    def rewrite(call: re.Match[str]) -> str:
        texts = (after if text == before else text for text in re.findall(_TEXT, call[2]))
        return f"{call[1]}({arguments})" if (arguments := ", ".join(filter(None, texts))) else emptied

    def rewritten(rule: Json) -> Json:
        if str(before) not in rule.get("condition", ""):
            return rule
        text = re.sub(rf"({_NAMING[naming]})\s*\(((?:{_TEXT}|[\s,])*)\)", rewrite, rule["condition"])
        text = re.sub(r"(&&|\|\|)\s+(?:&&|\|\|)", r"\1", text).strip(" &|")
        return without_nulls(rule | {"condition": text or None})

    for policy in store.listing("policy"):
        policy.doc = policy.doc | {"rules": [rewritten(rule) for rule in policy.doc["rules"]]}


@cache
def _parse(condition: str) -> ast.expr:
    """Parse a condition as the Python expression that it resembles. Nothing is executed."""

    def translate(match: re.Match[str]) -> str:
        token = match[0]
        if token[0] in "'\"":
            return repr(token[1:-1].replace("''", "'"))
        return f" {_OPERATORS[token.lower()]} " if token.lower() in _OPERATORS else token

    try:
        return ast.parse(f"({_TOKEN.sub(translate, condition)})", mode="eval").body
    except SyntaxError:
        raise BadRequest(f"Failed to parse - {condition}") from None
