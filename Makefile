BIN := .venv/bin

.PHONY: test test-pretrained lint demo

test:
	$(BIN)/pytest -q -n 2 --dist loadfile

test-pretrained:
	$(BIN)/pytest -q -m pretrained

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo:
	$(BIN)/python examples/demo/run.py
