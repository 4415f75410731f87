"""Installs the provider into an Airflow image, and fails the build if that moves Airflow or breaks a requirement."""

import ast
import compileall
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import distributions, metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
SDK = "openmetadata-ingestion"
UNMOVED = ("apache-airflow", "apache-airflow-core", "apache-airflow-task-sdk", SDK)
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
# OpenMetadata's image for Airflow 3.1 has one that cannot migrate MySQL (see constraints/airflow-3.1.in). Its chart
# replaces that at each start of a pod.
FAB = "apache-airflow-providers-fab"
# OpenMetadata 1.12's Tableau client caps urllib3 below the provider's 2, but uses nothing that 2 lacks.
HARMLESS = {"tableauserverclient 0.25 has requirement urllib3~=1.26.8"}
# uv does not read pip's settings, in which a company's base image names its mirror.
PIP_TO_UV = {"index-url": "UV_DEFAULT_INDEX", "extra-index-url": "UV_INDEX", "cert": "SSL_CERT_FILE"}


def main(connectors: str) -> None:
    base, complaints = installed(), broken_requirements()
    extras = connectors.replace(",", " ").split()
    wanted = [f"{ROOT}[image]", f"{SDK}[{','.join(extras)}]"]
    wanted += [f"{name}=={base[name]}" for name in UNMOVED if name in base]
    wanted += [pin for pin in tested_pins(base) if is_needed(Requirement(pin).name, base)]
    install(wanted, preferred_pins(base))
    check_extras(extras)
    # OpenMetadata's image has complaints of its own. The official one has none.
    if new := broken_requirements() - complaints - HARMLESS:
        sys.exit("\n".join(["The installation broke these requirements:", *sorted(new)]))
    packages = Path(sysconfig.get_path("purelib"))
    if "mysqlclient" not in installed():
        shutil.copytree(ROOT / "docker/MySQLdb", packages / "MySQLdb", dirs_exist_ok=True)
    compileall.compile_dir(packages, quiet=2, workers=0)


def installed() -> dict[str, str]:
    return {canonicalize_name(it.name): it.version for it in distributions()}


def tested_pins(base: dict[str, str]) -> list[str]:
    if "apache-airflow" not in base:
        sys.exit("BASE_IMAGE has no Airflow; use an official Airflow image, or OpenMetadata's ingestion image.")
    line = ".".join(base["apache-airflow"].split(".")[:2])
    if not (file := ROOT / "constraints" / f"airflow-{line}.txt").exists():
        *older, newest = sorted(it.stem.removeprefix("airflow-") for it in file.parent.glob("*.txt"))
        lines = f"{', '.join(older)} or {newest}"
        sys.exit(f"The base image has Airflow {base['apache-airflow']}; use one with Airflow {lines}.")
    return file.read_text().splitlines()


def is_needed(name: str, base: dict[str, str]) -> bool:
    """Whether only the tested version of this package will do."""
    if SDK not in base:
        return name == SDK
    return name == FAB and base["apache-airflow"].startswith("3.1.")


def preferred_pins(base: dict[str, str]) -> list[str]:
    """The versions that we test with. But a base with the SDK has connectors, which need its own."""
    own = base if SDK in base else {}
    tested = [pin for pin in tested_pins(base) if Requirement(pin).name not in own]
    return [*tested, *(f"{name}=={version}" for name, version in own.items())]


def check_extras(extras: list[str]) -> None:
    """The installer only warns of an unknown one."""
    known = {canonicalize_name(extra) for extra in metadata(SDK).get_all("Provides-Extra", [])}
    if unknown := [extra for extra in extras if canonicalize_name(extra) not in known]:
        sys.exit(f"CONNECTORS names {', '.join(unknown)}, but {SDK} has only: {', '.join(sorted(known))}.")


def install(wanted: list[str], preferred: list[str]) -> None:
    """uv keeps each pin of its output file that still fits. pip has no such preferences, and searches without end."""
    with TemporaryDirectory() as folder:
        needs, pins = Path(folder, "needs.txt"), Path(folder, "pins.txt")
        needs.write_text("\n".join(wanted))
        pins.write_text("\n".join(preferred))
        uv = (f"{folder}/bin/uv", "--no-progress", f"--cache-dir={folder}/cache", "pip")
        environment = uv_settings() | dict(os.environ)
        for command in (
            [*PIP, "install", "--no-cache-dir", f"--target={folder}", "uv"],
            [*uv, "compile", "--quiet", f"--python={sys.executable}", str(needs), f"--output-file={pins}"],
            [*uv, "install", "--no-deps", f"--python={sys.executable}", f"--requirements={pins}"],
        ):
            if subprocess.run(command, env=environment, check=False).returncode:
                sys.exit("The installation failed, for the reason above.")


def uv_settings() -> dict[str, str]:
    lines = (line.partition("=") for line in ask_pip("config", "list").stdout.splitlines())
    # Backwards, since variables are listed first and outrank files.
    settings = {name.rpartition(".")[2]: value for name, _, value in reversed(list(lines))}
    return {PIP_TO_UV[name]: " ".join(ast.literal_eval(settings[name]).split()) for name in PIP_TO_UV.keys() & settings}


def ask_pip(*words: str) -> "subprocess.CompletedProcess[str]":
    aloud = {**os.environ, "PIP_QUIET": "0"}  # OpenMetadata's image sets it, and pip then says nothing
    return subprocess.run([*PIP, *words], env=aloud, capture_output=True, text=True, check=False)


def broken_requirements() -> set[str]:
    check = ask_pip("check")
    # Without "but you have x 1.2", so that an old complaint stays old when x moves.
    return {line.partition(", but you have")[0] for line in check.stdout.splitlines()} if check.returncode else set()


if __name__ == "__main__":
    main(sys.argv[1])
