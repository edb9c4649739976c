#!/usr/bin/env python3
"""Records what a release promises to scripts and programs: flags, exit statuses, JSON keys and the
ABI.

Run it on a new folder of tests/promises when making a release.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("STOWPLAN", ROOT / "build" / "stowplan"))
LIBRARY = PROGRAM.parent / "libstowplan.so"
TYPES = {bool: "boolean", int: "number", float: "number", str: "text", list: "list", dict: "map"}


def run(folder: Path, command: str) -> "subprocess.CompletedProcess[str]":
    words = [str(PROGRAM), *shlex.split(command)]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=300)


def keys_of(value: object, path: str = "") -> Iterator[str]:
    """Yields the path of each JSON value, and then the path with the type unless the value is
    null.
    """
    yield path
    if value is not None:
        yield f"{path}: {TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from keys_of(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys_of(inner, f"{path}[]")


def facts_of(folder: Path, command: str) -> set[str]:
    """Runs a command, and returns its exit status and either its flags or its JSON keys."""
    done = run(folder, command)
    facts = {f"exit status {done.returncode}"}
    if command.endswith("--help"):
        return facts | set(re.findall(r"^ +((?:-\w, )?--[a-z-]+)", done.stdout, re.M))
    return facts | set(keys_of(json.loads(done.stdout)) if "-o json" in command else [])


def write_abi(out: Path) -> None:
    flags = "--drop-private-types --exported-interfaces-only --no-show-locs --no-corpus-path"
    flags += " --no-comp-dir-path --no-architecture --no-elf-needed --headers-dir"
    subprocess.run(
        ["abidw", *flags.split(), ROOT / "include/stowplan", "--out-file", out, LIBRARY], check=True
    )


def record(folder: Path) -> None:
    commands = re.findall(r"^  (\w+)  +[A-Z]", run(folder, "--help").stdout, re.M)
    scripts = [f"{command} --help" for command in commands]
    scripts += (folder / "scripts.txt").read_text().splitlines()
    promised = {}
    for script in scripts:
        facts = facts_of(folder, script)
        typed = {fact.split(": ")[0] for fact in facts if ": " in fact}
        promised[script] = sorted(facts - typed)
    (folder / "promised.json").write_text(json.dumps(promised, indent=1) + "\n")
    write_abi(folder / "libstowplan.abi")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} FOLDER")
    record(Path(sys.argv[1]))
