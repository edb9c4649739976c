#!/bin/bash
# Fuzzes the parsers with libFuzzer, and adds inputs that reach new code to
# tests/fuzz/corpus.tar.xz. A crash stops that target, and its input is saved in
# build-fuzz/findings.
set -euo pipefail
cd "$(dirname "$0")/.."
[[ ${1:-} =~ ^[0-9]+$ ]] || { echo "usage: $0 SECONDS [TARGET...]" >&2 && exit 2; }
seconds=$1
shift

tools/install-packages.sh build test fuzz
cmake -S . -B build-fuzz --log-level=WARNING -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ \
    -DSTOW_TESTS=ON -DSTOW_FUZZ=ON
cmake --build build-fuzz -j "$(nproc)" --target fuzzer >/dev/null
cd build-fuzz
mkdir -p findings
tar -xf ../tests/fuzz/corpus.tar.xz
(($#)) || mapfile -t all < <(ls corpus)

# shellcheck disable=SC2317 # xargs calls it
fuzz() { # SECONDS TARGET
    export STOWPLAN_FUZZ=$2 UBSAN_OPTIONS=print_stacktrace=1
    local flags=(-max_len=8192 -timeout=20 -artifact_prefix="findings/$2-") status=0
    mkdir -p "found/$2"
    tests/fuzzer "${flags[@]}" -max_total_time="$1" "found/$2" "corpus/$2" 2>"$2.log" || status=$?
    echo "$2: $(grep -E '^(Done|SUMMARY)' "$2.log")"
    tests/fuzzer "${flags[@]}" -merge=1 -use_counters=0 "corpus/$2" "found/$2" 2>/dev/null
    return "$status"
}
export -f fuzz

status=0
printf '%s\n' "${all[@]}" "$@" | xargs -P "$(nproc)" -n 1 bash -c 'fuzz "$@"' fuzz "$seconds" || status=$?
tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner -cJf ../tests/fuzz/corpus.tar.xz corpus
exit "$status"
