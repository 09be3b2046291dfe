PYTHON ?= python3
BIN := .venv/bin
LIBRARIES := $(CURDIR)/.venvs/libraries/site-packages

.PHONY: test setup test-install test-versions test-libraries test-pretrained test-vscode vsix lint docs demo

test: setup
	$(BIN)/pytest -q -n 2 --dist loadfile

# Makes .venv, and installs into it only if it lacks the checkout or a pinned version.
setup:
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python tools/venv_is_current.py || { \
		echo "Installing into .venv, which takes a few minutes the first time"; \
		$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'; }

# Installs a wheel, and the last commit, into fresh environments. Needs a package index.
test-install: setup
	$(BIN)/pytest -q --tb=short tests/docs/installed.py

# The tests on the oldest and the newest supported versions, then an install of the wheel
# beside the oldest. Needs micromamba.
# For a part of it: make test-versions ARGS="--set oldest tests/runtime"
test-versions:
	$(PYTHON) tools/test_versions.py $(or $(ARGS),-n 2 --dist loadfile)
	$(if $(ARGS),,$(PYTHON) tools/test_versions.py --set oldest tests/docs/installed.py -k wheel)

# Compares the checker with torchvision, Lightning and the other libraries that it describes.
test-libraries: setup
	test -d $(LIBRARIES) || $(BIN)/pip install -q --no-deps --target $(LIBRARIES) -r tests/libraries.txt
	PYTHONPATH=$(LIBRARIES) $(BIN)/pytest -q -m libraries $(ARGS)

# Downloads real checkpoints.
test-pretrained: setup
	$(BIN)/pytest -q -m pretrained

# The VS Code extension, as dist/gradtyped.vsix. Needs Node.js 20 or newer.
vsix:
	mkdir -p dist
	cd editors/vscode && npm ci --ignore-scripts && npm run package

# The extension in code-server, in a headless browser. Needs micromamba and Chromium.
test-vscode: setup vsix
	test -d .venvs/code-server || micromamba create -y -q -p $(CURDIR)/.venvs/code-server \
		-c conda-forge code-server
	cd editors/vscode && PATH="$(CURDIR)/.venvs/code-server/bin:$$PATH" npm test

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/mkdocs build --strict

demo: setup
	$(BIN)/python examples/demo/run.py
