from types import SimpleNamespace

from sqlalchemy import update

from chaoscast_registry.tables import jobs
from chaoscast_workers import sweeper
from tests.support.stores import open_registry, submit


def test_only_the_scratch_folders_of_ended_jobs_are_deleted(tmp_path):
    with open_registry(home=tmp_path) as registry:
        ended, unfinished = registry.jobs.cancel(submit(registry).id), submit(registry)
        folders = [registry.settings.scratch / name for name in (ended.id, unfinished.id, "thesis")]
        folders.append(tmp_path / "scratch" / ended.id)
        for folder in folders:
            folder.mkdir(parents=True)
        sweeper.Sweeper(registry).collect_garbage()
    assert [folder.exists() for folder in folders] == [False, True, True, True]


def test_after_a_pause_of_its_own_the_sweeper_waits_one_lease(tmp_path, monkeypatch):
    # It watches for 15 seconds, is paused until 100, and then watches for the 20 seconds of a lease.
    moments = [0, 5, 10, 15, 100, 105, 110, 115, 120]
    monkeypatch.setattr(sweeper, "time", SimpleNamespace(time=iter(moments).__next__))
    with open_registry(home=tmp_path, lease_seconds=20) as registry:
        submit(registry)
        registry.leases.claim()
        with registry.db.write() as connection:
            connection.execute(update(jobs).values(lease_until=0))
        watcher, depths = sweeper.Sweeper(registry), []
        for _ in moments:
            watcher.take_back_jobs()
            depths.append(registry.jobs.queue_depth())
    assert depths == [0] * 8 + [1]
