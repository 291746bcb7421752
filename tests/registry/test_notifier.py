import pytest
import redis
from structlog.testing import capture_logs

from chaoscast_registry.notifier import QUEUE, celery_app
from tests.support.servers import TlsRedis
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


def test_redis_over_tls_is_used_only_with_a_trusted_certificate_for_its_name(tmp_path):
    with TlsRedis() as server, redis.from_url(server.url) as client:
        untrusted, misnamed = server.url.partition("?")[0], server.url.replace("localhost", "127.0.0.1")
        urls = {untrusted: 0, misnamed: 0, server.url: 1, f"{untrusted}?ssl_cert_reqs=none": 1}
        for url, delivered in urls.items():
            client.flushall()
            with open_registry(home=tmp_path, broker_url=url) as registry, capture_logs() as log:
                submit(registry)
            assert client.llen(QUEUE) == delivered, url
            assert [line["cause"] for line in log] == ["untrusted certificate"] * (1 - delivered)


def test_a_job_is_accepted_with_no_broker(tmp_path):
    with open_registry(home=tmp_path, broker_url=f"redis://127.0.0.1:{free_port()}") as registry:
        assert submit(registry).id == registry.leases.claim().id
