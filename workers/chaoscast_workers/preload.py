"""Imports that are made once, before any fork, so that no job pays for them."""

import gc
import importlib
import pkgutil
import sys
from contextlib import suppress

import chaoscast_emulators


class _LeftOut(ImportError):
    pass


class _Barrier:
    """Serving needs no torch, so a fork server imports it when its first network comes. Jobs draw no figures."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("torch", "matplotlib"):
            raise _LeftOut


def preload() -> None:
    """The whole library, kernels included: importing a kernel compiles it, or loads it from the disk."""
    barrier = _Barrier()
    sys.meta_path.insert(0, barrier)
    try:
        for module in pkgutil.walk_packages(chaoscast_emulators.__path__, "chaoscast_emulators."):
            with suppress(_LeftOut):
                importlib.import_module(module.name)
    finally:
        sys.meta_path.remove(barrier)
    importlib.import_module("chaoscast_workers.kinds")
    gc.freeze()  # or each child's first collection would copy every page
