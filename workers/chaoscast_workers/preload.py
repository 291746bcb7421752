"""Imports that are made once, before any fork, so that no job pays for them."""

import gc
import importlib
import pkgutil
import sys
from contextlib import suppress

import chaoscast_emulators


class _LeftOut(ImportError):
    pass


class _ImportBlocker:
    """Keeps out torch, which a fork server imports for its first network, and matplotlib, which no job uses."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("torch", "matplotlib"):
            raise _LeftOut


def preload() -> None:
    """The whole library, kernels included: importing a kernel compiles it, or loads it from the disk."""
    blocker = _ImportBlocker()
    sys.meta_path.insert(0, blocker)
    try:
        for module in pkgutil.walk_packages(chaoscast_emulators.__path__, "chaoscast_emulators."):
            with suppress(_LeftOut):
                importlib.import_module(module.name)
    finally:
        sys.meta_path.remove(blocker)
    importlib.import_module("chaoscast_workers.kinds")
    gc.freeze()  # or each child's first collection would copy every page
    gc.enable()
