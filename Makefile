PYTHON ?= python3
PROMTOOL ?= promtool
WORKERS ?= 7
UNIT ?= tests/unit/core
BIN := .venv/bin
VENV := .venv/.installed

.PHONY: test unit lint alerts crds demo demo-regions bench drills e2e compiled

# Integration tests wait much of the time, so seven workers suit even two cores. tests/conftest.py sets the order.
# With bytecode, they share the work of rewriting the assertions.
test: compiled
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses=$(WORKERS) --no-loadscope-reorder $(ARGS)

# Without the long runs of generated cases and the checks of the source, which `make test` has.
unit: $(VENV)
	$(BIN)/pytest --quiet --numprocesses=auto --maxprocesses=4 $(UNIT) \
		-k 'not (random or generated or arrival_order or thousands or test_source)' $(ARGS)

lint: $(VENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# conda-forge has no promtool, so `make test` loads the rules into a real Prometheus instead.
alerts:
	$(PROMTOOL) check rules charts/goalkeeper/monitoring/alerts.yaml
	$(PROMTOOL) test rules tests/unit/chart/alert_cases.yaml

crds: $(VENV)
	$(BIN)/python -m goalkeeper.api.crds

demo: $(VENV)
	@mkdir -p build
	@$(BIN)/goalkeeper demo --report build/demo-report.html $(ARGS)

demo-regions: $(VENV)
	@$(BIN)/python examples/demo_regions.py $(ARGS)

bench: compiled
	$(BIN)/python -m tests.benchmarks $(ARGS)

drills: compiled
	$(BIN)/python -m tests.drills $(ARGS)

e2e: $(VENV)
	$(BIN)/python -m tests.e2e $(ARGS)

# As `pip install` does. Under PYTHONDONTWRITEBYTECODE, each start would otherwise compile it anew.
compiled: $(VENV)
	@$(BIN)/python -m compileall -q operator

$(VENV): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@
