PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0
LOWEST_TESTS := tests/reading tests/tables tests/saved tests/estimators tests/cli/test_command.py \
	tests/report/test_plots.py -k "not ctrl_c"

.PHONY: demo test test-wheel test-lowest benchmarks

demo: .venv/installed
	$(BIN)/losswright compare --demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

# As a user meets it: a built wheel with none of the extras, in a new environment outside the checkout.
test-wheel:
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(PYTHON) -m venv "$$work/env"; \
	"$$work/env/bin/pip" wheel -q --no-deps -w "$$work" .; \
	cd "$$work"; \
	env/bin/pip install -q $(TORCH) losswright-*.whl; \
	env/bin/losswright compare --demo; \
	test -s losswright-results/report.html; \
	env/bin/python "$(CURDIR)/.ci/plain_install.py"

# The quick tests of whatever rests on pandas, Arrow, scikit-learn, typer or matplotlib, at the lowest versions
# that pyproject.toml allows. torch stays as pinned above, since its other builds take gigabytes.
test-lowest:
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(PYTHON) -m venv "$$work"; \
	"$$work/bin/pip" install -q --no-compile $(TORCH) $$($(PYTHON) .ci/lowest.py) . \
		pytest pytest-xdist hypothesis openpyxl; \
	OMP_NUM_THREADS=1 "$$work/bin/pytest" -q -n auto --dist loadfile $(LOWEST_TESTS)

# DATA=FOLDER adds the benchmarks on real tables: see docs/reproductions.md for its layout.
benchmarks: .venv/installed-benchmarks
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)")

# torch goes in first and pinned, so that no other package picks its version.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q $(TORCH)
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
