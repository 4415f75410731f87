# Every target sets up what it needs. LINE picks the Airflow and SDK versions: see constraints/.
LINE ?= 3.3
PYTHON ?= python3
VENV := .venv-$(LINE)
BIN := $(VENV)/bin
CONSTRAINTS := constraints/airflow-$(LINE).txt
OTHER_LINE := $(filter-out $(LINE),3.3 3.1)
ACROSS := $(addprefix tests/jobs/test_,$(addsuffix .py,ingestion sampling tagging restriction lineage))
# Airflow's own processes now and then race each other on SQLite, and stall. No other failure is run again.
RERUN := --reruns 1 --only-rerun 'gave up waiting'
# uv installs in seconds what takes pip minutes, but does not read pip's mirror setting.
INDEX = $(or $(PIP_INDEX_URL),$(shell $(PYTHON) -m pip config get global.index-url 2>/dev/null))
UV = $(if $(INDEX),UV_DEFAULT_INDEX=$(INDEX)) $(BIN)/uv

export AWS_EC2_METADATA_DISABLED := true

.PHONY: demo test test-across test-stack lint install constraints

demo: install
	$(BIN)/omgov demo $(ARGS)

test: install
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile -m "not stack" $(ARGS)

test-stack: install
	tests/lakehouse/run.sh $(BIN)/pytest -q -m stack $(RERUN) $(ARGS)

# This line's provider against a sandbox that poses as the other line's server.
test-across: install
	$(MAKE) install LINE=$(OTHER_LINE)
	tests/across.sh .venv-$(OTHER_LINE)/bin/omgov $(BIN)/pytest -q $(ACROSS) $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml $(CONSTRAINTS) | $(BIN)/uv
	@$(UV) pip install --quiet --python $(VENV) --constraint $(CONSTRAINTS) --editable '.[dev]'
	@touch $@

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

# Keeps the pins that still fit. ARGS=--upgrade moves them all.
constraints: | $(BIN)/uv
	@for line in constraints/*.in; do \
	    $(UV) pip compile --quiet pyproject.toml $$line --extra dev --universal --python-version 3.11 \
	        --no-header --no-annotate --output-file $${line%.in}.txt $(ARGS) || exit; \
	done
