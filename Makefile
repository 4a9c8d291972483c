PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
AGENTS := .agents/.installed
LAST_RELEASE := c1d9473
RELEASED := .released/.installed-$(LAST_RELEASE)

.PHONY: demo test test-upgrade test-agents test-package lint docs screenshots clean

demo: $(INSTALLED)
	$(BIN)/supervise demo

# Many tests wait for a process, so there are more workers than a small machine has cores.
test: $(INSTALLED)
	$(BIN)/pytest -q -n 6 --dist worksteal --warm --ignore tests/real_agents $(ARGS)

# The last release, built from git, writes real state, and today's code opens it.
test-upgrade: $(INSTALLED) $(RELEASED)
	$(BIN)/pytest -q -n auto tests/upgrade $(ARGS)

# The real agents, on scripted models, in a network namespace that has only loopback. Needs Linux and npm.
test-agents: $(INSTALLED) $(AGENTS)
	$(BIN)/python tests/real_agents/loopback_only.py $(BIN)/pytest -q -n auto tests/real_agents $(ARGS)

# The wheel, and an install from the git URL of HEAD, each run the demo and the real Claude Code. PYTHON picks the version.
test-package: $(INSTALLED) $(AGENTS)
	tests/package.sh $(PYTHON)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python -m docs.generate

screenshots: $(INSTALLED)
	$(BIN)/python -m screenshots.make
	$(BIN)/python -m screenshots.web

clean:
	rm -rf .venv .agents .released dist

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

$(RELEASED):
	$(PYTHON) -m venv --clear .released
	git archive --prefix=source/ --output=.released/source.tar $(LAST_RELEASE)
	.released/bin/pip install --quiet .released/source.tar
	@touch $@

$(AGENTS): tests/real_agents/package.json
	mkdir -p .agents
	cp $< .agents/
	cd .agents && npm install --ignore-scripts --no-package-lock --no-audit --no-fund
	@touch $@
