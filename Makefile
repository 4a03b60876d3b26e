# Settings, from the environment or from an untracked local.mk:
#   ONNXFS_CORPUS        folder holding onnx-backend.tar.xz and mnist-external/
#   ONNXFS_WASM_WHEELS   folder holding Pyodide's ml_dtypes and protobuf wheels
#   ONNXFS_STRICT        if set, a test that lacks those, a real model or Firefox fails
#   CHROMIUM, FIREFOX    the browsers to test in
#   JOBS                 how many suites run side by side
-include local.mk
export ONNXFS_CORPUS ONNXFS_WASM_WHEELS ONNXFS_STRICT CHROMIUM FIREFOX

PYTHON ?= python3
PORT ?= 0
JOBS ?= 4
BIN := .venv/bin
UV := $(BIN)/uv

BUILD_TOOLS := .venv/build-tools.stamp
DEV_TOOLS := .venv/dev-tools.stamp
NODE_MODULES := node_modules/installed.stamp
SITE_PYODIDE := build/site/pyodide/pyodide-lock.json
LOWEST := build/lowest
TEST_WHEELS := $(if $(ONNXFS_WASM_WHEELS),onnx,test)
TEST_PYODIDE := build/pyodide/$(TEST_WHEELS).stamp

# The flag that turns on JSPI has changed its name between Node releases.
JSPI = $(shell node --v8-options | grep -oE -- '^ *--experimental-wasm-(jspi|stack-switching)')

# Each target's output comes in one piece when it ends. One that fails lets the others finish.
SIDE_BY_SIDE := --jobs=$(JOBS) --keep-going --no-print-directory \
	$(if $(filter output-sync,$(.FEATURES)),--output-sync=target)

apt-install = [ "$$(id -u)" = 0 ] && apt-get update && apt-get install -y $(1)

.PHONY: demo site wheel check test lint format test-quick test-native test-pyodide test-browser \
	fixtures models test-lowest chromium firefox lock notebooks bench

demo: site
	$(BIN)/python -m tools.range_server build/site --port $(PORT)

site: $(BUILD_TOOLS) $(SITE_PYODIDE)
	$(BIN)/python -m tools.build_site build/site

notebooks: fixtures $(NODE_MODULES)
	$(BIN)/python -m tools.build_notebooks
	$(BIN)/python -m tools.range_server build/notebooks --port $(PORT)

# Takes over an hour, and 16 GB of disk. `ARGS=--help` shows how to run a part.
bench: models $(TEST_PYODIDE) wheel chromium
	$(BIN)/python -m bench $(ARGS)

# Always rebuilt: it takes a moment, and timestamps would miss a deleted file.
wheel: $(BUILD_TOOLS)
	$(BIN)/python -m tools.build_wheel build/wheel

check: $(DEV_TOOLS) $(NODE_MODULES)
	@$(MAKE) $(SIDE_BY_SIDE) lint test-quick

# Installing comes first, one thing at a time.
test: $(DEV_TOOLS) $(SITE_PYODIDE) $(TEST_PYODIDE) chromium
	@$(MAKE) $(SIDE_BY_SIDE) lint test-native test-pyodide test-browser

lint: $(DEV_TOOLS) $(NODE_MODULES)
	$(BIN)/ruff check $(ARGS)
	$(BIN)/ruff format --check $(ARGS)
	npx biome check --error-on-warnings --no-errors-on-unmatched $(ARGS)
	$(BIN)/mypy
	PYTHONPATH=pkg $(BIN)/lint-imports --no-cache

format: $(DEV_TOOLS) $(NODE_MODULES)
	$(BIN)/ruff check --fix-only $(ARGS)
	$(BIN)/ruff format $(ARGS)
	npx biome check --write --no-errors-on-unmatched $(ARGS)

test-quick: $(DEV_TOOLS)
	$(BIN)/pytest --quiet -m "not slow" --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

test-native: fixtures
	$(BIN)/pytest $(ARGS)

# These need types, operators or fixes that the oldest onnx or ONNX Runtime itself lacks.
NEEDS_NEWER := \
	tests/format/test_fuzz_targets.py::test_seeds_and_their_mutations_pass[scanner] \
	tests/format/test_wire.py::test_quirky_models \
	tests/runtime/test_running.py::test_types_that_numpy_lacks[float8_e8m0fnu] \
	tests/save/test_runtime.py::test_a_constant_condition_runs \
	tests/save/test_shape_inputs.py::test_the_corpus_round_trips_and_infers_the_same_shapes \
	tests/runtime/test_native.py::test_weights_are_borrowed_only_where_that_leaves_one_copy

# The native tests on the lowest versions that pyproject.toml allows. Those of tests/package
# install environments of their own.
test-lowest: fixtures $(LOWEST)/installed.stamp
	$(LOWEST)/bin/pytest --ignore tests/package $(NEEDS_NEWER:%=--deselect '%') $(ARGS)

# BARE=1 leaves onnx out even when its wheels are at hand.
test-pyodide: fixtures $(TEST_PYODIDE)
	node $(JSPI) tests/support/pytest-in-pyodide.js $(if $(BARE),--bare) $(ARGS)

test-browser: fixtures $(TEST_PYODIDE) wheel site chromium
	npx playwright test $(ARGS)

fixtures: $(DEV_TOOLS)
	$(BIN)/python -m tools.prepare_fixtures

# Downloads the four real models (530 MB) from Hugging Face.
models: $(DEV_TOOLS)
	$(BIN)/python -m tools.prepare_fixtures --download

chromium: $(NODE_MODULES)
	@node tests/browser/harness/chromium.js || npx playwright install chromium || \
		{ $(call apt-install,chromium); }

# Optional: without it, the tests in Firefox are skipped.
firefox: $(NODE_MODULES)
	@node tests/browser/harness/firefox.js || { $(call apt-install,firefox-esr); }

lock: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras pyproject.toml requirements/dev.in --output-file requirements/dev.txt

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $$(grep '^uv==' requirements/dev.txt)

$(BUILD_TOOLS): requirements/dev.txt | $(UV)
	$(UV) pip install --quiet --python .venv -r requirements/build.in -c requirements/dev.txt
	touch $@

$(DEV_TOOLS): requirements/dev.txt | $(UV)
	$(UV) pip install --quiet --compile-bytecode --python .venv -r requirements/dev.txt --editable .
	touch $@

# The tools get the newest versions that fit beside the lowest of the library's own dependencies.
$(LOWEST)/installed.stamp: pyproject.toml requirements/build.in requirements/test.in | $(UV)
	$(UV) venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(UV) pip compile --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		--no-deps --all-extras pyproject.toml --output-file $(LOWEST)/pins.txt
	$(UV) pip install --quiet --python $(LOWEST) -r $(LOWEST)/pins.txt -r requirements/test.in \
		--editable .
	touch $@

$(NODE_MODULES): package-lock.json
	npm install --no-save --ignore-scripts --no-audit --no-fund
	touch $@

$(SITE_PYODIDE): requirements/pyodide.txt $(NODE_MODULES) | $(BUILD_TOOLS)
	$(BIN)/python -m tools.gather_pyodide $(@D) $<

$(TEST_PYODIDE): $(wildcard requirements/pyodide*.txt) $(NODE_MODULES) | $(BUILD_TOOLS)
	$(BIN)/python -m tools.gather_pyodide $(@D) requirements/pyodide-$(TEST_WHEELS).txt \
		$(if $(ONNXFS_WASM_WHEELS),$(ONNXFS_WASM_WHEELS)/*.whl)
	rm -f $(@D)/*.stamp
	touch $@
