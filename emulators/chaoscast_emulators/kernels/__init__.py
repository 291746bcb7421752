"""Compiled loops. Each has an explicit signature, so importing its module compiles it or loads it from disk."""

import importlib
import pkgutil


def warm() -> None:
    """Load every kernel, so that no request waits for the compiler."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
