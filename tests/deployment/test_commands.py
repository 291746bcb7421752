import json
import signal
import socket

import numpy as np
import psutil
import pytest
from typer.testing import CliRunner

from chaoscast.errors import ChaoscastError
from chaoscast.operate import commands
from chaoscast_registry import backup, garbage_collection
from tests.support.stores import add_dataset, add_version, open_registry, submit, succeed
from tests.support.waiting import free_port


@pytest.fixture(autouse=True)
def keep_logging(monkeypatch):
    monkeypatch.setattr("chaoscast_registry.logs.configure_logging", lambda settings: None)


def run(*arguments, env=None):
    result = CliRunner().invoke(commands, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_keys_are_made_listed_and_revoked_and_never_stored(tmp_path):
    secret = run("keys", "create", "ada", "--scope", "write", "--home", tmp_path).strip()
    with open_registry(home=tmp_path) as registry:
        assert registry.keys.keyring().find(secret).scope == "write"
        assert not any(secret.encode() in file.read_bytes() for file in tmp_path.iterdir())
        run("keys", "revoke", "ada", "--home", tmp_path)
        assert registry.keys.keyring().find(secret) is None
    assert "revoked" in run("keys", "list", "--home", tmp_path)
    assert [key["name"] for key in json.loads(run("keys", "list", "--json", "--home", tmp_path))] == ["ada"]
    with pytest.raises(ChaoscastError, match="no key named 'bob'"):
        run("keys", "revoke", "bob", "--home", tmp_path)


def test_a_taken_port_is_refused_before_anything_is_made(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ChaoscastError, match="Cannot listen"):
        run("serve", "--home", tmp_path / "home", "--port", taken.getsockname()[1])
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("BROKER_URL", "redis://:hunter2/x@127.0.0.1:1/0"),
        ("DATABASE_URL", "mysql://me:hunter2@127.0.0.1/db"),
        ("LIMITS__UPLOAD_BYTES", "hunter2"),
        ("LIMITS__UPLAOD_BYTES", "1"),
        ("WORKERS", "0"),
        ("DEVICE", "hunter2"),
    ],
)
def test_a_bad_setting_is_named_but_not_quoted(tmp_path, name, value):
    with pytest.raises(ChaoscastError, match=f"CHAOSCAST_{name}") as refusal:
        run("migrate", "--home", tmp_path, env={f"CHAOSCAST_{name}": value})
    assert "hunter2" not in str(refusal.value)


def test_a_database_that_does_not_answer_is_one_sentence(tmp_path):
    with pytest.raises(ChaoscastError, match="database is not available"):
        run("migrate", "--home", tmp_path, env={"CHAOSCAST_DATABASE_URL": f"postgresql://127.0.0.1:{free_port()}/db"})


def fill(registry):
    dataset = add_dataset(registry)
    for weight in range(12):
        add_version(registry, weight=weight, dataset_id=dataset)
    registry.models.delete("lorenz", 12)
    registry.aliases.set("lorenz", "champion", 2)
    job = submit(registry, "upload", upload=registry.uploads.stage([b"x,y\n"]))
    registry.leases.claim()
    return dataset, job, registry.keys.create("ada", "read")


@pytest.mark.slow
def test_an_embedded_service_moves_to_postgres_and_s3_and_back(tmp_path, postgres, s3, monkeypatch):
    with open_registry(home=tmp_path / "first") as first:
        dataset, job, secret = fill(first)
        run("backup", tmp_path / "saved", "--home", tmp_path / "first")
        champion = first.models.artifact(first.models.resolve("lorenz"))
    team = {"CHAOSCAST_DATABASE_URL": postgres.new_database(), "CHAOSCAST_HOME": str(tmp_path), **s3.new_prefix()}
    assert "1 datasets, 11 model versions" in run("restore", tmp_path / "saved", env=team)
    with pytest.raises(ChaoscastError, match="not empty"):
        run("restore", tmp_path / "saved", env=team)
    with monkeypatch.context() as patch:
        for name, value in team.items():
            patch.setenv(name, value)
        with open_registry() as second:
            assert add_version(second).version == 13
        run("backup", tmp_path / "saved again")
    run("restore", tmp_path / "saved again", "--home", tmp_path / "last")
    with open_registry(home=tmp_path / "last") as last:
        states = last.datasets.open(last.datasets.get(dataset)).load().states
        np.testing.assert_array_equal(states, np.arange(30.0).reshape(10, 3))
        assert last.models.artifact(last.models.resolve("lorenz")) == champion
        assert last.keys.keyring().find(secret).name == "ada"
        assert [path.read_bytes() for path in tmp_path.glob("last/arrays/uploads/*/file")] == [b"x,y\n"]
        succeed(last, last.leases.claim())
        assert last.jobs.get(job.id).state == "succeeded"


def test_a_dataset_that_is_deleted_during_a_backup_is_saved_whole(tmp_path, monkeypatch):
    with open_registry(home=tmp_path / "live") as live, open_registry(home=tmp_path / "saved") as saved:
        dataset, copy_place = add_dataset(live), backup._copy_place

        def delete_first(*arguments):
            live.datasets.delete(dataset)
            garbage_collection.collect(live.db, live.files)
            copy_place(*arguments)

        monkeypatch.setattr(backup, "_copy_place", delete_first)
        backup.copy_registry(live, saved)
        assert len(saved.datasets.open(saved.datasets.get(dataset)).load()) == 10


def test_a_backup_that_gets_sigterm_leaves_no_folder_and_no_pause(tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "_copy_place", lambda *_: signal.raise_signal(signal.SIGTERM))
    with open_registry(home=tmp_path / "live") as live:
        dataset = live.datasets.get(add_dataset(live))
        result = CliRunner().invoke(commands, ["backup", str(tmp_path / "saved"), "--home", str(tmp_path / "live")])
        live.datasets.delete(dataset.id)
        garbage_collection.collect(live.db, live.files)
        assert (result.exit_code, live.files.paths(dataset.place)) == (143, [])
    assert [path.name for path in tmp_path.iterdir()] == ["live"]


def test_a_home_on_nfs_is_refused_but_can_be_backed_up(tmp_path, monkeypatch):
    """No NFS can be mounted in a test, so psutil reads a table of mounts that says there is one."""
    run("migrate", "--home", tmp_path / "shared home/state")
    (tmp_path / "shared home/disk").mkdir()
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/mounts").write_text(
        "/dev/sda / ext4 rw 0 0\n"
        f"auto.home {tmp_path}/shared\\040home autofs rw 0 0\n"
        f"filer:/home {tmp_path}/shared\\040home nfs4 rw 0 0\n"
        f"/dev/sdb {tmp_path}/shared\\040home/disk xfs rw 0 0\n"
    )
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path / "proc"))
    for command in ("serve", "worker", "migrate"):
        with pytest.raises(ChaoscastError, match=r"network file system \(nfs4\)"):
            run(command, "--home", tmp_path / "shared home/new")
    run("backup", tmp_path / "shared home/saved", "--home", tmp_path / "shared home/state")
    run("restore", tmp_path / "shared home/saved", "--home", tmp_path / "shared home/disk/state")


def test_a_backup_that_cannot_be_whole_leaves_no_folder(tmp_path):
    with open_registry(home=tmp_path / "live") as live:
        live.files.delete(live.datasets.get(add_dataset(live)).place)
    for arguments, cause in {
        ("backup", tmp_path / "saved", "--home", tmp_path / "live"): "has nothing at",
        ("backup", tmp_path / "saved", "--home", tmp_path / "mistyped"): "no service's state",
        ("backup", tmp_path / "live", "--home", tmp_path / "live"): "exists already",
        ("restore", tmp_path, "--home", tmp_path / "new"): "not a chaoscast backup",
    }.items():
        with pytest.raises(ChaoscastError, match=cause):
            run(*arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["live"]
