# Every target sets up what it needs in $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint test-heavy test-deploy benchmarks

demo: $(VENV)/.with-demo
	$(BIN)/python examples/demo.py

test: $(VENV)/.with-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-heavy: $(VENV)/.with-dev $(VENV)/.with-examples
	$(BIN)/pytest -m heavy

test-deploy: $(VENV)/.with-dev $(VENV)/.with-s3 $(VENV)/.with-slurm
	tests/deploy/services/install.sh
	tests/deploy/services/kubernetes.sh $(BIN)/pytest -m deploy tests/deploy/test_kubernetes.py
	tests/deploy/services/s3.sh $(BIN)/pytest -m deploy tests/deploy/test_object_storage.py
	tests/deploy/services/slurm.sh $(BIN)/pytest -m deploy tests/deploy/test_slurm.py
	$(BIN)/pytest -m deploy tests/deploy/test_image.py

# make benchmarks EMBEDDINGS="first.npy second.npy"
benchmarks: $(VENV)/.with-dev
	$(BIN)/python benchmarks/speed.py $(EMBEDDINGS)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.with-%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[$*]'
	touch $@
