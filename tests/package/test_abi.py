"""Tests that a program which was linked against any release still runs with this library."""

import subprocess

from support import ROOT, Case
from promises import write_abi


class AbiTest(Case):
    def compare(self, baseline):
        write_abi(self.folder / "now.abi")
        command = ["abidiff", "--no-added-syms", baseline, self.folder / "now.abi"]
        return subprocess.run(command, capture_output=True, text=True)

    def test_nothing_is_removed_or_changed(self):
        for release in (ROOT / "tests/promises").iterdir():
            done = self.compare(release / "libstowplan.abi")
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_a_change_would_be_seen(self):
        baseline = (ROOT / "tests/promises/0.1/libstowplan.abi").read_text()
        for old, new in (
            ("stow_task_bind", "stow_task_gone"),
            ("name='STOW_EBUSY' value='6'", "name='STOW_EBUSY' value='7'"),
            ("layout-offset-in-bits='512'", "layout-offset-in-bits='544'"),
        ):
            changed = self.save("changed.abi", baseline.replace(old, new))
            self.assertTrue(self.compare(changed).returncode & 4, old)
