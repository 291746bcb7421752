import pytest

from chaoscast_registry.notifier import QUEUE, celery_app
from tests.support.stores import open_registry, submit
from tests.support.waiting import free_port


def depth(registry):
    with celery_app(registry.settings, timeout=60).connection_for_read() as connection:
        return connection.default_channel.queue_declare(QUEUE).message_count


@pytest.mark.parametrize("broker", ["embedded", "redis"])
def test_a_submission_notifies_once_and_topping_up_stops_at_a_few(request, tmp_path, monkeypatch, broker):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")  # another project's
    url = request.getfixturevalue("redis").new_database() if broker == "redis" else None
    with open_registry(home=tmp_path, broker_url=url) as registry:
        submit(registry)
        depths = [depth(registry)]
        for waiting in (3, 3, 1000):
            registry.notifier.top_up(waiting)
            depths.append(depth(registry))
    assert depths == [1, 3, 3, 8]
    assert (tmp_path / "broker.db").exists() == (broker == "embedded")


def test_a_job_is_accepted_with_no_broker(tmp_path):
    with open_registry(home=tmp_path, broker_url=f"redis://127.0.0.1:{free_port()}") as registry:
        assert submit(registry).id == registry.leases.claim().id
