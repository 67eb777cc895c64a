PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: repro install lint test test-full

repro: install
	.venv/bin/dvc repro

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

test: lint
	.venv/bin/pytest -m 'not full'

test-full: lint
	.venv/bin/pytest
