# Every target sets up what it needs. LINE picks the Airflow and SDK versions: see constraints/.
LINE ?= 3.3
PYTHON ?= python3
VENV := .venv-$(LINE)
BIN := $(VENV)/bin
CONSTRAINTS := constraints/airflow-$(LINE).txt
# Airflow's own processes now and then race each other on SQLite, and stall. No other failure is run again.
RERUN := --reruns 1 --only-rerun 'gave up waiting'
# uv installs in seconds what takes pip minutes, but does not read pip's mirror setting.
INDEX = $(or $(PIP_INDEX_URL),$(shell $(PYTHON) -m pip config get global.index-url 2>/dev/null))
UV = $(if $(INDEX),UV_DEFAULT_INDEX=$(INDEX)) $(BIN)/uv

export AWS_EC2_METADATA_DISABLED := true
# uv compiles nothing, and the tests start Airflow and the SDK many times.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo docs reference test test-stack test-kubernetes lint install constraints

demo: install
	$(BIN)/omgov demo $(ARGS)

# Builds the manual into site/, and fails on a broken link or anchor. `mkdocs serve` shows it.
docs: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# Writes again what is generated from the specs and the command line's parser.
reference: install
	$(BIN)/python -m airflow_provider_omgov.rules.schema
	$(BIN)/python -m manual.reference

test: install
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile -m "not stack and not kubernetes" $(ARGS)

test-stack: install
	tests/lakehouse/run.sh $(BIN)/pytest -q -m stack $(RERUN) $(ARGS)

# LINE=3.1 is OpenMetadata 1.12's own stack: Python 3.10, and Airflow on MySQL.
test-kubernetes: install
	LINE=$(LINE) INDEX=$(INDEX) PATH="$(abspath $(BIN)):$$PATH" \
	    tests/kubernetes/run.sh $(BIN)/pytest -q -m kubernetes tests/kubernetes $(ARGS)

bench: install $(patsubst benchmarks/peers/%.txt,.venv-peers/%/.installed,$(wildcard benchmarks/peers/*.txt))
	STATE=.lakehouse/bench TOOLS=$(abspath .lakehouse/tools) tests/lakehouse/run.sh $(BIN)/python -m benchmarks $(ARGS)

# The peers' pins conflict, so each has an environment of its own.
.venv-peers/%/.installed: benchmarks/peers/%.txt | $(BIN)/uv
	$(PYTHON) -m venv --without-pip $(@D)
	@$(UV) pip install --quiet --compile-bytecode --python $(@D) --requirement $<
	@touch $@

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
	    $(UV) pip compile --quiet pyproject.toml $$line --extra dev --universal --python-version 3.10 \
	        --no-header --no-annotate --output-file $${line%.in}.txt $(ARGS) || exit; \
	done
