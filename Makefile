BIN := .venv/bin

.PHONY: test test-install test-pretrained lint docs demo

test:
	$(BIN)/pytest -q -n 2 --dist loadfile

# Installs a wheel, and the last commit, into fresh environments. Needs a package index.
test-install:
	$(BIN)/pytest -q --tb=short tests/docs/installed.py

# Downloads real checkpoints.
test-pretrained:
	$(BIN)/pytest -q -m pretrained

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs:
	$(BIN)/mkdocs build --strict

demo:
	$(BIN)/python examples/demo/run.py
