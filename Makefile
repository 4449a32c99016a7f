# `make run` and `make test` each do their whole set-up.

VENV ?= .venv
PYTHON := $(VENV)/bin/python
PIP := $(PYTHON) -m pip install --quiet --disable-pip-version-check
# The tests mostly wait for other processes, so there are more of them at once than cores.
JOBS ?= 5
# Through the environment, so that no shell reads the URL.
export START_URL := $(value URL)
# The tests start hundreds of processes, and each would compile the same modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help run test lint accuracy bench chaos

help: ## List these targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 14

run: $(VENV)/.web ## Crawl URL=..., or a small sample site, and show a few rows
	@$(PYTHON) -m shardcrawl.crawler.cli.tour "$$START_URL" $(ARGS)

test: lint ## Run all checks and tests. TESTS=path runs some
	$(PYTHON) -m pytest -n $(JOBS) --dist loadgroup $(TESTS)

lint: $(VENV)/.dev ## Run ruff, mypy and the import rule
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

accuracy: $(VENV)/.dev ## Score the extractor on the labelled pages in PAGES=..., against its recorded scores
	$(PYTHON) -m benchmarks.extract_accuracy $(PAGES)

bench: $(VENV)/.dev ## Compare speed with the stock stack and other crawlers
	$(PYTHON) -m benchmarks.crawl $(ARGS)

chaos: $(VENV)/.dev ## Run seeded rounds of random faults
	$(PYTHON) -m tests.chaos $(ARGS)

$(PYTHON):
	@python3 -c 'import sys; sys.exit(sys.version_info < (3, 11) and "shardcrawl needs Python 3.11 or later.")'
	python3 -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.web: pyproject.toml requirements.txt | $(PYTHON)
	$(PIP) --editable '.[web]'
	@touch $@

$(VENV)/.dev: pyproject.toml requirements.txt | $(PYTHON)
	$(PIP) --editable '.[web,files,browser,dev]'
	@touch $@ $(VENV)/.web

$(VENV)/.stream: pyproject.toml requirements.txt | $(PYTHON)
	$(PIP) --editable '.[stream]'
	@touch $@

include deploy/stream.mk
