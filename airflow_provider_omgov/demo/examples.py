"""The example DAGs, as they ship."""

from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]
# A wheel carries them in the package. An editable install finds them in the checkout.
FOLDER = _PACKAGE / "example_dags" if (_PACKAGE / "example_dags").is_dir() else _PACKAGE.parent / "dags"

_DEFAULTS = """

# Added by `omgov demo`, so that the trigger form opens filled in for its lakehouse.
for holder in (dag, *dag.tasks):
    for name, value in {defaults!r}.items():
        holder.params[name] = value
"""


def install(dag_id: str, folder: Path, **defaults: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = (FOLDER / f"{dag_id}.py").read_text("utf-8") + _DEFAULTS.format(defaults=defaults)
    (folder / f"{dag_id}.py").write_text(text, "utf-8")
