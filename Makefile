# CMake does the building; this file has the commands that people type.

MAKEFLAGS += --no-print-directory
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
C_FILES = $(shell find include src tests tools examples -name '*.[ch]' -o -name '*.cc')

.PHONY: all demo demo-live install package test lint format bench bench-full clean

all:
	@tools/install-packages.sh --check build
	@cmake -S . -B build --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build build -j $(JOBS)

# The example has a pod that fits nowhere, so the answer is "no": exit status 1.
demo:
	@tools/install-packages.sh build
	@$(MAKE) all
	build/stowplan place -c examples/cluster.yaml || test $$? = 1

demo-live:
	@tools/install-packages.sh build test
	@$(MAKE) all
	@python3 -B tools/demo_live.py

install: all
	DESTDIR="$(DESTDIR)" cmake --install build --prefix "$(PREFIX)" --strip
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

# A .deb and a tarball, in build/.
package:
	@tools/install-packages.sh build package
	@$(MAKE) all
	cd build && cpack

# The tests against real servers spend much of their time waiting, so one more runs than there are cores.
test:
	@tools/install-packages.sh build test package
	@$(MAKE) all CMAKE_FLAGS="-DSTOW_TESTS=ON $(CMAKE_FLAGS)"
	@python3 -B tools/control_plane.py
	@python3 -B tools/nomad_server.py
	cd build && ctest --output-on-failure -j $$(($(JOBS) + 1))

lint:
	@tools/install-packages.sh build test lint
	@cmake -S . -B build-lint --log-level=WARNING -DSTOW_TESTS=ON >/dev/null
	@clang-format --dry-run -Werror $(C_FILES)
	@printf '%s\n' $(filter %.c %.cc,$(C_FILES)) | xargs -P $(JOBS) -n 8 clang-tidy -p build-lint --quiet
	black --check --quiet tools tests
	flake8 tools tests
	mypy tools
	NODE_PATH=/usr/share/nodejs eslint web
	shellcheck .ci/run tools/*.sh

format:
	@clang-format -i $(C_FILES)
	black --quiet tools tests

# PARTS="nomad scale" runs only those.
bench bench-full:
	@tools/install-packages.sh build test
	@$(MAKE) all
	@cmake --build build --target bare_client bare_yajl
	@PYTHONPATH=tools python3 -B -m bench $(if $(findstring full,$@),--full) $(PARTS)

clean:
	rm -rf build build-*
