import itertools

import pytest

from chaoscast_emulators.data.readers import ReadOptions, read


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Reads text, bytes, or whatever a function saves to the path that it is given."""
    folder, numbers = tmp_path_factory.mktemp("uploads"), itertools.count()

    def load(content, suffix="", max_bytes=2**30, **options):
        path = folder / f"{next(numbers)}{suffix}"
        if callable(content):
            content(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, f"upload{suffix}", ReadOptions(**options), max_bytes)

    return load
