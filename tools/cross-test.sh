#!/bin/bash
# Builds for aarch64 on Debian, runs the C tests under qemu, and checks that the aarch64 program
# gives the same answers as the native one.
set -euo pipefail
cd "$(dirname "$0")/.."
tools/install-packages.sh build test cross
make all >/dev/null

# The libraries are unpacked in the build folder, and not installed.
root=$PWD/build-arm64/root
if [[ ! -d $root/usr ]]; then
    mkdir -p "$root"/apt/{lists,archives}/partial
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
        -o Dir::State="$root/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$root/apt")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends \
        {lib{yajl,yaml,xxhash,curl4-openssl,ssl,microhttpd,re2,csv,cmocka},zlib1g}-dev
    find "$root/apt" -name '*.deb' -exec dpkg-deb -x {} "$root" \;
    find "$root" -type l -lname '/*' -printf "$root%l\\0%p\\0" | xargs -0 -n 2 ln -sfn
fi

export QEMU_LD_PREFIX=$root PKG_CONFIG_SYSROOT_DIR=$root
export PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig
cmake -S . -B build-arm64 --log-level=WARNING -DSTOW_TESTS=ON -DSTOW_WERROR=ON -DCMAKE_SYSROOT="$root" \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
    -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER
cmake --build build-arm64 -j "$(nproc)" >/dev/null
(cd build-arm64 && ctest --output-on-failure -j "$(nproc)" -LE 'peer|cli|package')

compared=0
while read -ra words; do
    here=$(build/stowplan "${words[@]}" -o json) || (($? != 2))
    there=$(qemu-aarch64 build-arm64/stowplan "${words[@]}" -o json) || (($? != 2))
    [[ $here == "$there" ]] || { echo "The answers differ: ${words[*]}" >&2 && exit 1; }
    compared=$((compared + 1))
done < <(
    sed -n 's|^\$ build/stowplan ||p' README.md docs/*.md
    build/stowplan bench kubernetes --save-inputs build-arm64/inputs >/dev/null
    find build-arm64/inputs -name '*.json' -size -20M -printf 'place -c %p\n'
)
echo "The answers to $compared commands are the same."
