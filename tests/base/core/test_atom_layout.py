"""Tests that the compiler refuses an ATOM_LAYOUT() that does not match its struct."""

import subprocess
import unittest

from support import ROOT

NOT_LISTED = "not listed under the right heading"


def compile_errors(members, layout, macro="ATOM_LAYOUT"):
    source = f"""
        #include "base/core/atom.h"
        struct sample {{ {members} }};
        {macro}(struct sample, {layout});
    """
    command = ["cc", "-std=c11", "-Isrc", "-Iinclude", "-fsyntax-only", "-xc", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, cwd=ROOT)
    return done.stderr if done.returncode else None


class AtomLayoutTest(unittest.TestCase):
    def test_a_right_layout_compiles(self):
        members = "const char *a, *b; void (*call)(void); int64_t n, pair[2]; double x;"
        layout = "LINKS(a, b), POINTERS(call), NUMBERS(n, pair[0], pair[1], x)"
        self.assertIsNone(compile_errors(members, layout))

    def test_a_wrong_layout_does_not(self):
        for fault, members, layout, message in [
            ("a link is left out", "char *a, *b;", "LINKS(a)", NOT_LISTED),
            ("one is listed twice", "char *a, *b;", "LINKS(a, a)", NOT_LISTED),
            ("a pointer as a number", "char *a, *b;", "LINKS(a), NUMBERS(b)", NOT_LISTED),
            ("a number as a link", "char *a; int64_t n;", "LINKS(a, n)", NOT_LISTED),
            ("pointers in an array", "char *both[2];", "NUMBERS(both)", NOT_LISTED),
            ("a pointer in a struct", "struct { char *a; } inner;", "NUMBERS(inner)", NOT_LISTED),
            ("padding", "char *a; int32_t n;", "LINKS(a), NUMBERS(n)", "has padding"),
            ("a late link", "int64_t n; char *a;", "LINKS(a), NUMBERS(n)", "links first"),
        ]:
            with self.subTest(fault):
                self.assertIn(message, compile_errors(members, layout) or "it compiled")

    def test_a_holder_must_list_every_pointer_as_one(self):
        members = "bool flag; const char *name; int32_t n; void *other; const char *late;"
        for layout, is_right in [
            ("LINKS(name, late), POINTERS(other), VALUES(flag, n)", True),
            ("LINKS(name), POINTERS(other), VALUES(flag, n)", False),
            ("LINKS(name), POINTERS(other), VALUES(flag, n, late)", False),
            ("LINKS(name, late, n), POINTERS(other), VALUES(flag)", False),
        ]:
            with self.subTest(layout):
                errors = compile_errors(members, layout, "ATOM_HOLDER")
                self.assertEqual(errors and NOT_LISTED in errors, None if is_right else True)
