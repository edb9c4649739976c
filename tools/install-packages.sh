#!/bin/sh
# Installs the missing Debian or Ubuntu packages for each purpose given: build, test and so on. With
# --check it only lists the missing packages. On other systems it lists what is needed.
set -eu

check_only=false
wanted=
for word in "$@"; do
    case $word in
    --check) check_only=true ;;
    build) wanted="$wanted gcc g++ libc6-dev make cmake pkg-config libyajl-dev libyaml-dev zlib1g-dev libxxhash-dev
        libcurl4-openssl-dev libssl-dev libmicrohttpd-dev libre2-dev libcsv-dev" ;;
    test) wanted="$wanted libcmocka-dev python3 jq openssl iproute2 chromium cmark-gfm abigail-tools groff-base zsh fish" ;;
    fuzz) wanted="$wanted clang libclang-rt-dev xz-utils" ;;
    cross) wanted="$wanted g++-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user" ;;
    package) wanted="$wanted dpkg-dev file" ;;
    lint) wanted="$wanted clang clang-format clang-tidy black flake8 mypy shellcheck
        eslint node-chalk node-js-yaml node-strip-ansi node-text-table" ;;
    *) echo "usage: $0 [--check] build|test|fuzz|cross|package|lint..." >&2 && exit 2 ;;
    esac
done

if ! command -v apt-get >/dev/null; then
    $check_only || echo "This is not Debian or Ubuntu; install the equivalents of:$wanted"
    exit 0
fi

missing=
for package in $wanted; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if $check_only; then
    echo "These packages are not installed:$missing. If the build fails, \"make demo\" installs them." >&2
    exit 0
fi

echo "Installing:$missing"
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
$as_root apt-get update -qq
# shellcheck disable=SC2086 # a list of words
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
