PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0

.PHONY: demo test test-wheel benchmarks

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
	test -s losswright-results/report.html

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
