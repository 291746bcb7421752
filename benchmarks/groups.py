"""The command line of a benchmark that has several groups of rows."""

import argparse
from collections.abc import Collection


def chosen_groups(description: str, names: Collection[str]) -> list[str]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(names)}; by default all")
    groups = parser.parse_args().groups or list(names)
    if unknown := set(groups) - set(names):
        parser.error(f"there is no group {unknown.pop()!r}")
    return groups
