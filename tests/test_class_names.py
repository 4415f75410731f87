"""One word names one thing."""

import ast
from collections import defaultdict
from pathlib import Path

import airflow_provider_omgov


def test_no_public_class_name_is_defined_twice():
    package, files = Path(airflow_provider_omgov.__file__).parent, defaultdict(list)
    for file in sorted(package.rglob("*.py")):
        for node in ast.parse(file.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                files[node.name].append(str(file.relative_to(package)))
    assert "FileReader" in files
    assert {name: found for name, found in files.items() if len(found) > 1} == {}
