"""Finds and reads the files of a rule set. None is ever passed over, as its work would then be withdrawn."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from unicodedata import normalize

from airflow_provider_omgov.common.buckets import is_in_bucket, split_uri
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.rules.problems import Problems
from airflow_provider_omgov.sources.stores import Connect, File, locate, read_whole
from airflow_provider_omgov.sources.yaml_nodes import YamlError, YamlNode, parse_yaml

MAX_FILES = 10_000
MAX_BYTES = 64 * 2**20
"""Of all the rules files together, and of each file that they name."""
_URIS = "an s3://, gs:// or abfs:// URI"


@dataclass(frozen=True)
class RulesDocument:
    """One YAML document of a rules file."""

    file: str
    """The file's path from the folder, for messages."""
    address: str
    """Its absolute path, or its URI."""
    root: YamlNode


class RulesFolder:
    """A local folder, a prefix in a bucket, or one file in either."""

    def __init__(self, location: str | PathLike[str], problems: Problems, connect: Connect | None = None) -> None:
        self._problems, self._given_connect = problems, connect
        self._location = os.fspath(location)
        self.name = self._location if split_uri(self._location) else _without_secrets(self._location)
        """What names it in messages."""
        self._listed: dict[str, File] = {}
        self._root = ""

    def documents(self, wanted: Callable[[bytes], bool] = lambda _: True) -> list[RulesDocument]:
        """The documents of the rules files whose content is `wanted`. Those that they name as contracts are none."""
        size = 0
        documents: list[RulesDocument] = []
        faults: dict[str, tuple[tuple[int | None, str], ...]] = {}
        for address in self._addresses():
            try:
                if (size := size + len(data := self.read(address))) > MAX_BYTES:
                    self._problems.add(self.name, None, f"holds over {MAX_BYTES >> 20} MiB of YAML; split the set")
                    break
                if wanted(data):
                    if not (roots := parse_yaml(data)):
                        faults[address] = ((None, "is empty; delete it, or write {} in it if it has nothing yet"),)
                    documents += (RulesDocument(self.name_of(address), address, root) for root in roots)
            except YamlError as error:
                faults[address] = error.faults
            except ConfigurationError as error:
                faults[address] = ((None, str(error)),)
        contracts = {_identity(it) for document in documents for it in self._contracts_of(document)}
        for address, found in faults.items():
            for line, fault in found if _identity(address) not in contracts else ():
                self._problems.add(self.name_of(address), line, fault)
        # No contract has this section, and a file that named itself would otherwise vanish without a word.
        return [it for it in documents if "contracts" in it.root.members or _identity(it.address) not in contracts]

    def address_of(self, path: str, document: RulesDocument) -> str:
        """The absolute path or the URI of a file that a document names."""
        if is_in_bucket(path := path.strip()):
            if not (found := split_uri(path)):  # it is not repeated
                raise ConfigurationError(
                    "its URI holds a login, or names no bucket; correct that, and give the rule set a connection"
                )
            return f"{found[0]}/{found[1]}"
        if not is_in_bucket(document.address):
            if "://" in (path := path.removeprefix("file://")) or "\0" in path:
                raise ConfigurationError(f"it is neither a path nor {_URIS}; give one of those")
            return os.path.normpath(Path(document.address).parent / path)
        if path.startswith("/") or "://" in path:
            raise ConfigurationError(f"a file in a bucket cannot name a local one; give a relative path or {_URIS}")
        scheme, _, key = document.address.partition("://")
        return f"{scheme}://{posixpath.normpath(posixpath.join(posixpath.dirname(key), path))}"

    def name_of(self, address: str) -> str:
        """A file's path from the folder. It is the same on any machine."""
        is_local = not is_in_bucket(address)
        name = os.path.relpath(address, self._root) if is_local else address.removeprefix(self._root)
        return normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))

    def read(self, address: str) -> bytes:
        """A file's content. An error's message goes after the file's name."""
        if is_in_bucket(address):
            if not (file := self._listed.get(address)) or file.size > MAX_BYTES:
                return read_whole(address, self._connect, MAX_BYTES)
            with locate(address, self._connect, _is_yaml)[0].open(file) as stream:
                return stream.read()
        path = Path(address)
        try:
            if path.stat().st_size > MAX_BYTES:
                raise ConfigurationError(f"is larger than the limit of {MAX_BYTES >> 20} MiB; split it")
            if not path.is_file():
                raise ConfigurationError("is not a file; name one")
            return path.read_bytes()
        except OSError as error:
            raise ConfigurationError(_why_unreadable(path, error)) from None

    @property
    def _connect(self) -> Connect:
        if not self._given_connect:
            raise ConfigurationError("is in a bucket, which cannot be read here; use a local path")
        return self._given_connect

    def _addresses(self) -> list[str]:
        """The YAML files, in the order of their names."""
        before, found = len(self._problems), []
        with self._problems.at(self.name, None):
            found = self._list_bucket() if is_in_bucket(self._location) else self._list_local()
        if not found and len(self._problems) == before:
            self._problems.add(self.name, None, "holds no .yaml or .yml file; check the path, and what fills it")
        if len(found) > MAX_FILES:
            self._problems.add(self.name, None, f"holds over {MAX_FILES:,} YAML files; name a narrower folder")
            return []
        return sorted(found, key=self.name_of)

    def _list_bucket(self) -> list[str]:
        store, path = locate(self._location, self._connect, _is_yaml)
        folder = path.rpartition("/")[0] if _is_yaml(path) else path.rstrip("/")
        prefix = f"{folder}/" if folder else ""  # so that "rules" leaves "rules-old" alone
        self._root = store.uri(prefix)
        if _is_yaml(path):
            return [store.uri(path)]
        files = (it for it in store.files(prefix)[0] if "/." not in f"/{it.key.removeprefix(prefix)}")
        self._listed = {store.uri(it.key): it for it in files}
        return list(filter(_is_yaml, self._listed))

    def _list_local(self) -> list[str]:
        if "://" in (location := self._location.removeprefix("file://")) or not location.strip():
            raise ConfigurationError(f"is neither a path nor {_URIS}; give one of those")
        path = Path(location)
        try:
            path.stat()
        except OSError as error:
            raise ConfigurationError(_why_unreadable(path, error)) from None
        # Links are resolved once, so that all files are of one commit even if git-sync switches to the next.
        self._root = str(root := (path if path.is_dir() else path.parent).resolve())
        return list(self._walk(root, set())) if path.is_dir() else [str(root / path.name)]

    def _walk(self, folder: Path, seen: set[Path]) -> Iterator[str]:
        """The YAML files under a folder. One that several links lead to is read once."""
        seen.add(folder.resolve())
        name = self.name if str(folder) == self._root else self.name_of(str(folder))
        try:
            paths = sorted(folder.iterdir())
        except OSError as error:
            self._problems.add(name, None, _why_unreadable(folder, error))
            return
        if not paths and str(folder) != self._root:  # as a git submodule is until it is checked out
            self._problems.add(name, None, "is an empty folder; fill it, delete it, or put a .gitkeep file in it")
        for path in (it for it in paths if not it.name.startswith(".")):
            try:
                path.stat()
            except OSError as error:
                self._problems.add(self.name_of(str(path)), None, _why_unreadable(path, error))
                continue
            if not path.is_dir():
                yield from [str(path)] if _is_yaml(path.name) else ()
            elif path.resolve() not in seen:
                yield from self._walk(path, seen)

    def _contracts_of(self, document: RulesDocument) -> Iterator[str]:
        if section := document.root.members.get("contracts"):
            for item in section.items:
                if isinstance(path := item.members.get("file", item).value, str):
                    with suppress(ConfigurationError):  # checking the entry reports it
                        yield self.address_of(path, document)


def _is_yaml(name: str) -> bool:
    return bool(re.search(r"\.ya?ml$", name, re.IGNORECASE))


def _identity(address: str) -> str:
    """What a file's addresses have in common. Only some spellings of a container name its account."""
    found = split_uri(address)
    return f"{found[0].scheme}://{found[0].name}/{found[1]}" if found else os.path.realpath(address)


def _without_secrets(location: str) -> str:
    """A path, or a mistaken URI without the password or the signature that it may hold."""
    return re.sub(r"(://.*?)\?.*", r"\1", re.sub("(?<=://).*@", "…@", location)) or "."


def _why_unreadable(path: Path, error: OSError) -> str:
    if isinstance(error, PermissionError):
        return f"cannot be read ({error.strerror}); let this user read it"
    if os.path.lexists(path):
        return f"cannot be read ({error.strerror}); if it is a link, repair or delete it"
    siblings: list[str] = []
    with suppress(OSError):
        siblings = [it.name for it in path.parent.iterdir()]
    return f"does not exist{did_you_mean(path.name, siblings)}; correct the path"
