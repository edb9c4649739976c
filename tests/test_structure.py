"""Tests that no source files call each other in a cycle, by the symbols of their object files."""

import graphlib
import json
import re
import subprocess
import unittest
from pathlib import Path

from support import PROGRAM, ROOT


def object_files():
    """Maps each built object file to its source, for the sources under src/."""
    commands = json.loads((Path(PROGRAM).parent / "compile_commands.json").read_text())
    found = {
        Path(entry["directory"], re.search(r" -o (\S+)", entry["command"])[1]): Path(entry["file"])
        for entry in commands
    }
    return {str(o): s for o, s in found.items() if ROOT / "src" in s.parents and o.exists()}


class StructureTest(unittest.TestCase):
    def test_no_files_call_each_other_in_a_cycle(self):
        sources = object_files()
        self.assertGreater(len(sources), 300)
        definer, uses = {}, {}
        for line in subprocess.check_output(["nm", "-APg", *sources], text=True).splitlines():
            path, symbols = line.split(": ")
            name, kind = symbols.split()[:2]
            if kind == "U":
                uses.setdefault(sources[path], []).append(name)
            else:
                definer[name] = sources[path]
        calls = {f: {definer[n] for n in names if n in definer} for f, names in uses.items()}
        try:
            graphlib.TopologicalSorter(calls).prepare()
        except graphlib.CycleError as error:
            self.fail(" <- ".join(str(path.relative_to(ROOT)) for path in error.args[1]))
