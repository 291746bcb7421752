import io
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select
from zarr.storage import ObjectStore

from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_registry import arrays, garbage_collection
from chaoscast_registry.arrays import ArrayWriter, StoredTrajectories
from chaoscast_registry.errors import Unavailable
from chaoscast_registry.files import Files
from chaoscast_registry.idempotency import Idempotency
from chaoscast_registry.tables import garbage
from tests.support.stores import add_dataset, open_registry, submit
from tests.support.waiting import until

SCHEMA = Schema(variables=("x", "y"), forcings=("u",), dt=0.5)


def gappy():
    random = np.random.default_rng(0)
    whole = Trajectories.of(random.normal(size=(50, 2)), random.normal(size=50), **SCHEMA.model_dump())
    return whole.keep(np.arange(50) % 17 != 9)


def sweep(registry):
    garbage_collection.collect(registry.db, registry.files)


def test_a_dataset_comes_back_exactly_and_in_windows(stored):
    data = gappy()
    opened = stored.datasets.open(stored.datasets.get(add_dataset(stored, data)))
    assert opened.schema == data.schema
    for start, stop in ((0, 100), (3, 30), (9, 25), (46, 47)):
        window, expected = opened.window(start, stop), data.keep(np.isin(np.arange(len(data)), range(start, stop)))
        for field in ("states", "forcing", "bounds", "start_times"):
            np.testing.assert_array_equal(getattr(window, field), getattr(expected, field))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(1, 4), st.lists(st.integers(0, 9), min_size=2, max_size=4), st.integers(0, 5), st.integers(0, 99))
def test_rows_do_not_depend_on_blocks_chunks_or_a_change_of_writer(series, blocks, spare, start):
    rows = sum(blocks)
    random = np.random.default_rng(rows)
    states, forcing = random.normal(size=(series, rows, 2)), random.normal(size=(rows, 1))
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "_CHUNK_VALUES", 24)
        patch.setattr(os, "fsync", lambda _: None)  # which has a test of its own
        files = Files(Path(folder).as_uri())
        first, second = (ArrayWriter(files, place, SCHEMA, rows + spare, series) for place in "ab")
        first.append(states[:, : blocks[0]], forcing[: blocks[0]])
        first.flush()
        second.append_from("a", blocks[0])
        for end, size in zip(np.cumsum(blocks)[1:], blocks[1:], strict=True):
            second.append(states[:, end - size : end], forcing[end - size : end])
            second.flush()
            if end % 3:
                second = ArrayWriter(files, "b", SCHEMA, rows + spare, series, flushed=int(end))
        second.close(np.arange(series + 1) * rows, np.zeros(series))
        opened = StoredTrajectories(files, "b", SCHEMA, series * rows, ())
        table = np.hstack([states.reshape(-1, 2), np.tile(forcing, (series, 1))])
        for step in (1, 3):
            read = opened.table_blocks("states", range(0, len(table), step))
            np.testing.assert_array_equal(np.vstack([table[:0, :2], *read]), table[::step, :2])
        read = map(np.hstack, opened.row_blocks(0, len(table)))
        np.testing.assert_array_equal(np.vstack([table[:0], *read]), table)
        start %= len(table) + 1
        np.testing.assert_array_equal(np.hstack(opened.rows(start, start + 20)), table[start : start + 20])


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="It asks Linux which file was synced.")
def test_a_flush_syncs_all_that_changed_and_no_chunk_that_did_not(tmp_path, monkeypatch):
    synced, seen = set(), {}
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(Path(f"/proc/self/fd/{descriptor}").readlink()))
    monkeypatch.setattr(arrays, "_CHUNK_VALUES", 24)
    writer = ArrayWriter(Files(tmp_path.as_uri()), "datasets/a", SCHEMA, capacity=40, series=2)
    for rows, end in ((11, writer.flush), (5, writer.flush), (9, lambda: writer.close(np.arange(3) * 25, np.zeros(2)))):
        writer.append(np.ones((rows, 2)), np.ones((rows, 1)))
        synced.clear()
        end()
        before, seen = seen, {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
        changed = {path for path in seen if seen[path] != before.get(path)}
        folders = {above for path in changed for above in path.parents if above.is_relative_to(tmp_path)}
        assert changed | folders <= synced
        assert {path.name for path in synced & (seen.keys() - changed)} <= {"zarr.json"}


def test_a_run_that_ends_early_does_not_visit_the_chunks_that_it_never_wrote(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "_CHUNK_VALUES", 24)
    files = Files(tmp_path.as_uri())
    writer = ArrayWriter(files, "a", SCHEMA, capacity=800)
    writer.append(np.ones((3, 2)), np.ones((3, 1)))
    deleted, delete = [], ObjectStore.delete
    monkeypatch.setattr(ObjectStore, "delete", lambda store, key: deleted.append(key) or delete(store, key))
    writer.close(np.array([0, 3]), np.zeros(1))
    assert deleted == []
    assert zarr.open_group(tmp_path / "a", mode="r")["states"].shape == (1, 3, 2)


def test_plain_zarr_opens_a_dataset(tmp_path):
    with open_registry(home=tmp_path) as registry:
        place = registry.datasets.get(add_dataset(registry, gappy())).place
    group = zarr.open_group(tmp_path / "arrays" / place, mode="r")
    np.testing.assert_array_equal(group["states"][0], gappy().states)
    assert group.attrs["schema"]["variables"] == ["x", "y"]


@pytest.mark.parametrize("harm", [Path.unlink, lambda chunk: chunk.write_bytes(b"\1" + chunk.read_bytes()[1:])])
def test_a_missing_or_damaged_chunk_is_an_error_and_not_a_number(tmp_path, harm):
    with open_registry(home=tmp_path) as registry:
        dataset = registry.datasets.get(add_dataset(registry))
        harm(tmp_path / "arrays" / dataset.place / "states/c/0/0/0")
        with pytest.raises(Unavailable, match="damaged or missing"):
            registry.datasets.open(dataset).load()


def test_the_sweeper_takes_only_what_nothing_needs(stored):
    kept, deleted = (stored.datasets.get(add_dataset(stored)) for _ in range(2))
    stored.datasets.delete(deleted.id)
    key = Idempotency("once", "body")
    in_flight, needed, repeated = (stored.uploads.stage(io.BytesIO(b"x,y")) for _ in range(3))
    job = submit(stored, "upload", key, upload=needed)
    submit(stored, "upload", key, upload=repeated)
    claim = stored.leases.claim()
    stored.datasets.writer(claim.place, claim.id, SCHEMA, 10)
    places = [kept.place, deleted.place, in_flight, needed, repeated, claim.place]

    def remaining():
        sweep(stored)
        return [place for place in places if stored.files.paths(place)]

    with garbage_collection.paused(stored.db):
        assert remaining() == places
    assert remaining() == [kept.place, in_flight, needed, claim.place]
    stored.jobs.cancel(job.id)
    assert remaining() == [kept.place, in_flight]


def test_the_pause_of_a_backup_outlives_its_lease_but_not_its_process(tmp_path):
    def keep_until():
        with registry.db.read() as connection:
            return connection.scalar(select(garbage.c.keep_until).where(garbage.c.place.startswith("pauses/")))

    with open_registry(home=tmp_path) as registry:
        with garbage_collection.paused(registry.db, seconds=3):
            first = keep_until()
            assert first <= time.time() + 3.01
            until(lambda: keep_until() > first, "the pause to be renewed")
        assert keep_until() is None
        with pytest.raises(Unavailable, match="stalled"), garbage_collection.paused(registry.db, seconds=1e-4):
            time.sleep(0.01)


def test_what_a_late_attempt_writes_is_swept_but_a_dataset_is_not(stored):
    job = submit(stored)
    claim = stored.leases.claim()
    writer = stored.datasets.writer(claim.place, claim.id, SCHEMA, 10)
    stored.jobs.cancel(job.id)
    sweep(stored)
    writer.append(np.ones((10, 2)), np.ones((10, 1)))
    stored.leases.abandon(claim)
    dataset = stored.datasets.get(add_dataset(stored))
    stored.leases.abandon(type(claim)(dataset.job_id, "upload", 1, None, None))
    sweep(stored)
    assert (stored.files.paths(claim.place), len(stored.datasets.open(dataset).load())) == ([], 10)


@pytest.mark.parametrize("size", [0, 11 * 2**20])
def test_an_upload_reaches_a_worker_whole(stored, tmp_path, size):
    content = np.random.default_rng(0).bytes(size)
    upload = stored.uploads.stage(content[at : at + 2**20] for at in range(0, size, 2**20))
    assert stored.uploads.fetch(upload, tmp_path / "scratch").read_bytes() == content


def test_an_upload_that_breaks_off_leaves_nothing(stored):
    def chunks():
        yield b"x,y\n"
        raise KeyError("the client left")

    with pytest.raises(KeyError):
        stored.uploads.stage(chunks())
    assert stored.files.paths("uploads") == []
