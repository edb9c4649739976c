"""Tests the installed files and the packages, without using anything in the checkout."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import PROGRAM, ROOT, Case, run

BUILD = Path(PROGRAM).parent
PLAN = "web-0: n1\nweb-1: n2\nweb-2: fits nowhere\n"
CXX = """#include <stowplan/aurora.h>
#include <stowplan/offers.h>
int main() { stow_cluster *cluster; return stow_cluster_create(&cluster, nullptr, nullptr); }
"""
PROJECT = """cmake_minimum_required(VERSION 3.18)
project(user C CXX)
find_package(stowplan 0.1 REQUIRED)
add_executable(embed embed.c)
target_link_libraries(embed stowplan::stowplan)
add_executable(other other.cpp)
target_link_libraries(other stowplan::static)
"""


class InstallTest(Case):
    @classmethod
    def setUpClass(cls):
        stage = tempfile.TemporaryDirectory()
        cls.addClassCleanup(stage.cleanup)
        install = ["cmake", "--install", BUILD, "--prefix", "/opt/elsewhere"]
        subprocess.run(
            install,
            env={**os.environ, "DESTDIR": stage.name},
            check=True,
            stdout=subprocess.DEVNULL,
        )
        cls.prefix = Path(stage.name) / "opt/elsewhere"

    def shell(self, command, status=0):
        environment = {
            "PATH": f"{self.prefix}/bin:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": f"{self.prefix}/lib/pkgconfig",
            "LD_LIBRARY_PATH": f"{self.prefix}/lib",
            "HOME": str(self.folder),
            "PREFIX": str(self.prefix),
        }
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        self.assertEqual((done.returncode, done.stderr), (status, ""), done.stdout)
        return done.stdout

    def sources(self):
        shutil.copy(self.prefix / "share/doc/stowplan/examples/embed.c", self.folder)
        self.save("other.cpp", CXX)

    def test_the_program_runs_and_names_no_path_of_the_checkout(self):
        self.assertIn(
            "4 placed",
            self.shell("stowplan place -c $PREFIX/share/doc/stowplan/examples/cluster.yaml", 1),
        )
        self.assertEqual(self.shell(f"grep -rl {ROOT}/ $PREFIX", 1), "")

    def test_the_libraries_export_only_our_names(self):
        self.assertIn("[libstowplan.so.0]", self.shell("readelf -d $PREFIX/lib/libstowplan.so"))
        declared = set(
            re.findall(
                r"STOW_API[^;(]*\b(stow_\w+)\(", self.shell("cat $PREFIX/include/stowplan/*.h")
            )
        )
        for listing in (
            "nm -D --defined-only $PREFIX/lib/libstowplan.so",
            "nm -g --defined-only $PREFIX/lib/libstowplan.a",
        ):
            self.assertEqual(
                set(re.findall(r"^\w+ \w (\S+)$", self.shell(listing), re.M)), declared
            )

    def test_the_program_is_hardened(self):
        headers = self.shell("readelf -Wlds $PREFIX/bin/stowplan")
        for sign in ("GNU_RELRO", "BIND_NOW", " PIE", "__stack_chk_fail", "__printf_chk"):
            self.assertIn(sign, headers)

    def test_programs_build_by_pkg_config(self):
        self.sources()
        self.assertEqual(
            self.shell("cc embed.c $(pkg-config --cflags --libs stowplan) && ./a.out"), PLAN
        )
        self.shell(
            "c++ -static other.cpp $(pkg-config --static --cflags --libs stowplan) && ./a.out"
        )
        self.assertIn(
            self.shell("pkg-config --modversion stowplan").strip(), run("--version").stdout
        )

    def test_programs_build_by_cmake(self):
        self.sources()
        self.save("CMakeLists.txt", PROJECT)
        self.shell("cmake -S . -B b -DCMAKE_PREFIX_PATH=$PREFIX && cmake --build b && b/other")
        self.assertEqual(self.shell("b/embed"), PLAN)

    def test_each_command_has_a_manual_page_with_all_its_flags(self):
        for command in re.findall(r"^  (\w+)  +[A-Z]", run("--help").stdout, re.M):
            page = self.shell(
                f"groff -man -ww -Tascii -P-cbou $PREFIX/share/man/man1/stowplan-{command}.1"
            )
            for flag in re.findall(r" (--[a-z-]+)", run(command, "--help").stdout):
                self.assertIn(flag, page)
        self.assertIn(
            "stowplan-replay(1)",
            self.shell("groff -man -ww -Tascii -P-cbou $PREFIX/share/man/man1/stowplan.1"),
        )

    def test_the_shells_complete_commands_flags_and_values(self):
        bash = "source $PREFIX/share/bash-completion/completions/stowplan; COMP_WORDS=({}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _stowplan; echo $COMPREPLY"
        fish = "fish -Nc 'source $PREFIX/share/fish/vendor_completions.d/stowplan.fish; complete -C \"{}\"'"
        zsh = self.save(
            "complete.zsh",
            """zmodload zsh/zpty; zpty shell zsh -f
            zpty -w shell "fpath+=($PREFIX/share/zsh/site-functions); autoload compinit; compinit -uD"
            zpty -w shell "stowplan() { echo GOT \\$@[-1] END; }"; zpty -w shell "$1"$'\\t'
            zpty -r shell seen '*GOT [^$]* END*'; echo ${${seen##*GOT }%% END*}""",
        )
        for typed, completed in (
            ("hea", "headroom"),
            ("drain --cons", "--consolidate"),
            ("top -o js", "json"),
        ):
            for shell in (bash, fish, f"timeout 20 zsh {zsh} '{{}}'"):
                self.assertEqual(
                    self.shell(shell.format(f"stowplan {typed}")).split()[0], completed, shell
                )

    def test_the_packages_hold_the_program_and_name_its_libraries(self):
        self.shell(f"cpack --config {BUILD}/CPackConfig.cmake -B . 2>&1")
        needs = self.shell("dpkg-deb -f stowplan_*.deb Depends")
        for library in (
            "libc6",
            "libcsv3",
            "libcurl4",
            "libmicrohttpd12",
            "libre2-9",
            "libyajl2",
            "libyaml-0-2",
            "zlib1g",
        ):
            self.assertIn(library, needs)
        unpacked = "dpkg-deb -x stowplan_*.deb deb && tar -xf stowplan-*.tar.gz"
        versions = self.shell(
            f"{unpacked} && deb/usr/bin/kubectl-stowplan version && stowplan-*/bin/stowplan version"
        )
        self.assertEqual(versions, run("--version").stdout * 2)
