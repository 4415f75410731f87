"""Hooks of MkDocs. Each linked file outside docs/ gets a page, so that links work in a checkout and on the site."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
_CODE_OR_LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?!\w+:)(?P<path>[^)\s#]+)", re.S)
_NOT_SEARCHED = "---\nsearch: {exclude: true}\n---\n"
_LANGUAGES = {".py": "python", ".yaml": "yaml", ".yml": "yaml", ".json": "json", ".sh": "sh", "": "docker"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    waiting = [(DOCS / it.src_uri, it) for it in files.documentation_pages()]
    while waiting:
        path, file = waiting.pop()
        text = file.content_string
        for target in _targets(text, path):
            if _is_outside(target) and not files.get_file_from_path(_uri(target)):
                files.append(page := File.generated(config, _uri(target), content=_page(target)))
                waiting.append((target, page))
        file.content_string = _relinked(text, path)
    return files


def _is_outside(path: Path) -> bool:
    return path.exists() and path.is_relative_to(ROOT) and not path.is_relative_to(DOCS)


def _uri(path: Path) -> str:
    """Where a file of the repository is among the site's sources."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    name = path.relative_to(ROOT).as_posix()
    return f"repository/{name.removesuffix('.md')}.md"


def _folder(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _targets(text: str, page: Path) -> Iterator[Path]:
    return ((_folder(page) / it["path"]).resolve() for it in _CODE_OR_LINK.finditer(text) if it["path"])


def _relinked(text: str, page: Path) -> str:
    """The text with its links as the site needs them. A broken one stays, for MkDocs to report."""

    def relink(found: re.Match[str]) -> str:
        if not found["path"] or not (target := (_folder(page) / found["path"]).resolve()).exists():
            return found[0]
        return f"]({posixpath.relpath(_uri(target), posixpath.dirname(_uri(page)) or '.')}"

    return _CODE_OR_LINK.sub(relink, text)


def _page(path: Path) -> str:
    title = f"{_NOT_SEARCHED}# {path.relative_to(ROOT).as_posix()}\n\n"
    if path.is_dir():
        names = sorted(it.name for it in path.iterdir() if not it.name.startswith((".", "__")))
        return title + "".join(f"- [{name}]({name})\n" for name in names)
    text = path.read_text("utf-8")
    if path.suffix == ".md":
        return text if path.name == "CHANGELOG.md" else _NOT_SEARCHED + text
    return f"{title}````{_LANGUAGES.get(path.suffix, 'text')}\n{text.rstrip()}\n````\n"
