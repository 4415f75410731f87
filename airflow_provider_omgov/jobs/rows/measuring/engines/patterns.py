"""A test's pattern is RE2's. Spark and Trino take Java's, in which some of the same characters mean something else."""

import re

from airflow_provider_omgov.sources.sql_engine import QueryError

_FLAGS = re.compile(r"\(\?([is]+)\)")
_TOKENS = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\[pPx]\{[^}]*\}|\\[pP].|\\[0-7]{1,3}|\\.|\[:\^?[a-z]+:\]|\(\?P?<\w+>|\(\?[a-zA-Z-]*[:)]"
    r"|\{\d+(?:,\d*)?\}|\[\^?\]?|.",
    re.DOTALL,
)
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r "}
_POSIX = {
    **{"alpha": "A-Za-z", "alnum": "0-9A-Za-z", "digit": "0-9", "lower": "a-z", "upper": "A-Z"},
    **{"xdigit": "0-9A-Fa-f", "word": _CLASSES["w"], "space": r"\t-\r ", "blank": r"\t ", "punct": r"!-/:-@\[-`{-~"},
}
_WORD = f"[{_CLASSES['w']}]"
_EDGE = f"(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD})"
_OUTSIDE_A_CLASS = {"$": r"\z", "{": r"\{", r"\b": f"(?:{_EDGE})", r"\B": f"(?!{_EDGE})"}


def for_java(pattern: str, any_case: str, script: str) -> str:
    """A pattern that matches the same texts. Engines differ in the flag for any case, and in a script's prefix."""
    flags = found[1] if (found := _FLAGS.match(pattern)) else ""
    outside = _OUTSIDE_A_CLASS | {".": r"[\s\S]" if "s" in flags else r"[^\n]"}
    written, is_in_class = [any_case] * ("i" in flags), False
    for token in _TOKENS.findall(pattern, found.end() if found else 0):
        if is_in_class and token.startswith("[:"):
            token = _POSIX.get(token[2:-2]) or _refuse(token)
        elif is_in_class and not token.startswith("\\"):
            is_in_class = not token.endswith("]")
            token = re.sub(r"[\[&^]", r"\\\g<0>", token)
        elif token.startswith("["):
            is_in_class, token = not token.endswith(":]"), token.replace("]", r"\]") if ":" not in token else token
        elif token in outside:
            token = outside[token]
        elif token.startswith("(?"):
            token = "(" if token.endswith(">") else token if token == "(?:" else _refuse(token)
        elif token.startswith("\\"):
            token = _escape(token, script)
        written.append(token)
    return "".join(written)


def replacing_in_java(pattern: str, replacement: str, is_global: bool) -> tuple[str, str]:
    """For a pattern from `for_java`, the pattern and the replacement with which Java replaces what RE2 would.

    Java replaces every match. Here its first group is what stays before one, and the second is the match itself.
    """

    def written(found: re.Match[str]) -> str:
        if found[1]:
            return f"${int(found[1]) + 2}"
        return _refuse("a lone backslash") if found[0] == "\\" else "\\" + found[0][-1]

    # A backslash keeps a digit from joining a group's number.
    replacement = "$1" + re.sub(r"\\([0-9])|\\\\?|[$0-9]", written, replacement)
    if not is_global:
        return rf"\A([\s\S]*?)({pattern})", replacement
    # RE2 finds no empty match where another has just ended, nor one within a character.
    return rf"(?![\uDC00-\uDFFF])()(?>({pattern}))(?:\A|(?!\G))", replacement


def _escape(token: str, script: str) -> str:
    letter, rest = token[1], token[2:].strip("{}")
    if letter == "Q":
        return re.escape(token[2:].removesuffix(r"\E"))
    if letter.lower() in _CLASSES:  # Java allows a class within a class
        return f"[{'^' * letter.isupper()}{_CLASSES[letter.lower()]}]"
    if letter in "pP" and not rest.startswith("^") and rest != "Any":
        return rf"\{letter}{{{script * (len(rest) > 2)}{rest}}}"
    if letter == "v":
        return r"\x0B"
    return _refuse(token) if letter in "pPC01234567" else token


def _refuse(token: str) -> str:
    raise QueryError(f"an engine has nothing that is the same as {token} in a pattern; write it another way")
