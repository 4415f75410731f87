"""Where an SDK workflow's config holds secrets, and how it refers to Airflow's connections instead."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import yaml

MASK = "***"
REFERENCE = re.compile(r"\$\{conn\.([\w.-]+?)\.(host|port|login|password|schema|extra\.[\w.-]+)\}")

_SECRET_KEY = (
    r"[\w.-]*?(?:pass(?:word|wd|phrase)|pwd|secret(?:value)?|token(?:value)?|user[._]?info|connection_?string|keytab"
    r"|(?:secret|access|account|api|private|ssl|license|consumer)[._-]?key(?:value)?|key[._]pem|jwt"
    r"|authorization|authstring|proxyauthentication|credentials?)"
)
_TEMPLATED_REFERENCE = re.compile(r"\$\{conn\.(?:\{\{[^{}]*\}\}|[^{}])*\}")
_ELSEWHERE = r"(?:secret:|/[\w./-]+\.(?:pem|key|keytab|json)\b)"  # in the SDK's secrets manager, or in a file
_PASSWORD_IN_URL = re.compile(r"(://[^\s/:@]*:)([^\s/]+)(@)")
# The value runs to the end of its line, and on through the lines that are indented further.
_SECRET_IN_TEXT = re.compile(
    rf"""^(?P<key>(?P<indent>[ \t]*)(?:- +|#[ #]*|.*?\{{(?:.*?,)?? *)??["']?{_SECRET_KEY}["']?[ \t]*:(?!:))"""
    r"""(?P<value>.*(?:\n+(?P=indent)[ \t]+\S.*)*)""",
    re.IGNORECASE | re.MULTILINE,
)
_HARMLESS_START = re.compile(
    rf"""\s*["']?{_ELSEWHERE}|\s*(?:["']{{2}}|null|~)\s*(#.*)?$|"""
    r"""\s*(["']?(\$\{conn\.|\*\*\*)|\{(?!\{)|[\w.-]+:\s|#|(?i:true|false)\b|$)"""
)

Path = tuple[str, ...]


def is_secret_key(key: str) -> bool:
    return bool(re.fullmatch(_SECRET_KEY, key, re.IGNORECASE))


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves(item, (*path, str(key)))
    else:
        yield path, value


def rewritten(value: Any, change: Callable[[Path, Any], Any], path: Path = ()) -> Any:
    """A copy, with each leaf changed."""
    if isinstance(value, Mapping):
        return {key: rewritten(item, change, (*path, str(key))) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [rewritten(item, change, (*path, str(index))) for index, item in enumerate(value)]
    return change(path, value)


def secrets_in(config: Any) -> Iterator[tuple[Path, str]]:
    """The secrets that are written out, and where."""
    for path, value in leaves(config):
        if _is_secret(path, value):
            yield path, str(value)
        elif isinstance(value, str):
            yield from ((path, it[2]) for it in _PASSWORD_IN_URL.finditer(value) if not _is_referred_to(it[2]))


def masked(config: Any) -> Any:
    """A dict or YAML text that Airflow may store and show. Its masks are refused when the task runs."""
    if isinstance(config, str):
        return _masked_urls(_masked_text(_masked_scalars(config)))

    def mask(path: Path, value: Any) -> Any:
        return MASK if _is_secret(path, value) else _masked_urls(value) if isinstance(value, str) else value

    return rewritten(config, mask)


def _is_secret(path: Path, value: Any) -> bool:
    is_written = type(value) in (str, int, float) and value != "" and not _is_referred_to(str(value))
    is_written = is_written and str(value).lower() not in ("true", "false")  # a switch, such as useAwsCredentials
    return is_written and bool(path) and is_secret_key(path[-1])


def _is_referred_to(text: str) -> bool:
    rest, references = _TEMPLATED_REFERENCE.subn("", text)
    return bool(re.match(_ELSEWHERE, text)) or (references > 0 and rest.strip() in ("", ":", "Bearer"))


def _masked_urls(text: str) -> str:
    return _PASSWORD_IN_URL.sub(lambda it: it[0] if _is_referred_to(it[2]) else it[1] + MASK + it[3], text)


def _masked_scalars(text: str) -> str:
    """Mask the secret values in any of YAML's styles, as far as the text is YAML."""
    pieces, done, key, is_value = [], 0, "", False
    with suppress(yaml.YAMLError, ValueError, OverflowError):
        for token in yaml.scan(text):
            if isinstance(token, yaml.ScalarToken):
                if is_value and token.value not in ("null", "~") and _is_secret((key,), token.value):
                    start, end = token.start_mark.index, token.end_mark.index
                    pieces += [text[done:start], f'"{MASK}"']
                    done = start + len(text[start:end].rstrip())
                key = token.value
            if not isinstance(token, yaml.AnchorToken | yaml.TagToken):
                is_value = isinstance(token, yaml.ValueToken)
    return "".join(pieces) + text[done:]


def _masked_text(text: str) -> str:
    """Mask secrets line by line, which also covers comments and templates that are not YAML yet."""

    def mask(found: re.Match[str]) -> str:
        key, value = found["key"], found["value"]
        if _HARMLESS_START.match(value):
            return key + _masked_text(value)
        if key.lstrip().startswith("#"):  # a comment ends with its line
            return f"{key} {MASK}" + _masked_text(value.removeprefix(value.partition("\n")[0]))
        return f'{key} "{MASK}"' + "}" * (key.count("{") - key.count("}"))

    return _SECRET_IN_TEXT.sub(mask, text)
