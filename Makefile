# The front door. `make` builds, and leaves the command at .venv/bin/passgate.

PYTHON ?= python3
BIN := .venv/bin
BUNDLE := controller/passgate/_bundle
SANITIZED := -G Ninja -DPASSGATE_TESTS=ON -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS=-Og -DCMAKE_CXX_FLAGS_DEBUG=-g1
# Labs spend much of their time waiting, and the tests of a file share one.
PYTEST := $(BIN)/pytest -n 3 --dist loadfile
CXX_FILES = $(shell find bench cmake core elements fuzz runtime -name '*.cc' -o -name '*.hh' -o -name '*.h')

.PHONY: all packages native p4 demo bench fuzz test test-core test-install test-packages test-upstream lint format clean

all: .venv/installed native

packages:
	@tools/install-packages build

.venv/installed: pyproject.toml | packages
	@echo "Installing the Python dependencies into .venv"
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev]' --config-settings=wheel.cmake=false
	@touch $@

# The package's bundle holds links, so an edited config or topology takes effect at once.
native: packages
	@cmake -S . -B build/release -G Ninja -DPASSGATE_TESTS=ON --log-level=WARNING >/dev/null
	cmake --build build/release
	@CMAKE_INSTALL_MODE=ABS_SYMLINK cmake --install build/release --prefix $(BUNDLE) >/dev/null

# This needs none of the C++, so it makes its own links in the bundle.
p4: .venv/installed
	@mkdir -p $(BUNDLE)/p4 && ln -sf "$(CURDIR)"/p4/* $(BUNDLE)/p4/
	@$(BIN)/python -m passgate.dataplane.p4

demo: all
	@tools/demo

bench: all
	$(BIN)/passgate bench --out build/bench
	$(BIN)/python bench/replay.py

# Each build runs the tests that it has: all of them, all under ASan and UBSan, and those of threads under TSan.
test-core: all
	@cmake -S . -B build/sanitize $(SANITIZED) -DPASSGATE_SANITIZE=ON >/dev/null
	@cmake -S . -B build/threads $(SANITIZED) -DPASSGATE_SANITIZE_THREADS=ON >/dev/null
	for build in release sanitize threads; do \
		cmake --build build/$$build --target core_tests && \
		ctest --test-dir build/$$build -j "$$(nproc)" --output-on-failure --no-tests=error || exit; \
	done

test-packages:
	@tools/install-packages lab
	@tools/install-packages test

test: test-core test-packages
	$(PYTEST)

test-upstream: all test-packages
	$(PYTEST) -m upstream --require-upstream

# Installs a wheel, and the last commit through git, each into a fresh environment of $(PYTHON).
test-install: .venv/installed
	@tools/install-packages lab
	@tools/install-packages install
	PASSGATE_TEST_PYTHON="$(PYTHON)" $(BIN)/pytest -v tests/install/installations.py

# For example: make fuzz FUZZ="--seconds 60 py_routes"
fuzz: all
	@tools/install-packages fuzz
	@$(BIN)/python -c 'import atheris' 2>/dev/null || \
		$(BIN)/pip install --quiet --disable-pip-version-check -e '.[fuzz]' --config-settings=wheel.cmake=false
	$(BIN)/python -m fuzz $(FUZZ)

lint: all
	@tools/install-packages lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@clang-format --dry-run --Werror $(CXX_FILES)
	@cmake -S . -B build/lint -G Ninja -DPASSGATE_TESTS=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON >/dev/null
	tools/clang-tidy-all build/lint

format: .venv/installed
	$(BIN)/ruff format
	@clang-format -i $(CXX_FILES)

clean:
	rm -rf build $(BUNDLE)
