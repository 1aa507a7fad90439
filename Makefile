PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: demo test lint bench load audit lock kept-backup

demo: .venv/installed
	$(BIN)/moodbase demo --port $(PORT)

test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m django makemigrations --check --dry-run --settings tests.settings

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

load: .venv/installed
	$(BIN)/python -m benchmarks.load $(ARGS)

kept-backup: .venv/installed
	$(BIN)/python -m tests.kept_backups

audit: .venv/installed
	$(BIN)/pip install --quiet pip-audit
	$(BIN)/pip-audit --strict --disable-pip --no-deps --requirement requirements.txt

lock: .venv/installed
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command "make lock" pyproject.toml --output-file requirements.txt

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "moodbase needs Python 3.11 or later: set PYTHON to one.")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --requirement requirements.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	touch $@
