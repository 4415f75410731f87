"""Reads the docstrings of fields. pydantic can too, but that triples the time it takes to import the operators."""

import ast
import linecache
import sys
from functools import cache
from itertools import pairwise


def field_docstrings(cls: type) -> dict[str, str]:
    """The docstring of each field that the class itself declares, on one line."""
    docstrings = {}
    for statements in pairwise(_class_bodies(cls.__module__).get(cls.__name__, ())):
        match statements:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(docstring))):
                docstrings[name] = " ".join(docstring.split())
    return docstrings


def inherited_docstrings(cls: type) -> dict[str, str]:
    """The same, with those of the fields that it inherits."""
    return {name: text for base in reversed(cls.__mro__) for name, text in field_docstrings(base).items()}


@cache
def _class_bodies(module: str) -> dict[str, list[ast.stmt]]:
    namespace = vars(sys.modules[module])
    source = "".join(linecache.getlines(namespace.get("__file__", ""), namespace))
    return {it.name: it.body for it in ast.parse(source).body if isinstance(it, ast.ClassDef)}
