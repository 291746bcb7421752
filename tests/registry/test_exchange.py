from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
import safetensors.numpy

from chaoscast_emulators import train
from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_registry.exchange import export_model, import_model
from tests.support.stores import open_registry

PLAN = {"candidates": [{"family": "linear", "delays": 2}]}


@pytest.fixture(scope="module")
def outcome():
    return train(Trajectories.of(np.sin(0.3 * np.arange(300))), **PLAN)


@pytest.fixture
def exported(outcome, tmp_path):
    summary = outcome.summary.model_dump(mode="json")
    with open_registry(home=tmp_path / "source") as source:
        with source.db.write() as connection:
            added = source.models.add(connection, "wave", outcome.emulator.to_artifact(), plan=PLAN, summary=summary)
        return export_model(source, added)


def test_a_model_keeps_its_bytes_and_scorecards_in_another_registry(registry, outcome, exported):
    imported = import_model(registry, "copy", exported)
    assert registry.models.artifact(imported) == outcome.emulator.to_artifact().to_bytes()
    assert registry.models.get(imported).summary == outcome.summary.model_dump(mode="json")
    assert export_model(registry, imported) == exported


def test_what_the_library_saved_can_be_imported(registry, outcome):
    imported = import_model(registry, "bare", outcome.emulator.to_artifact().to_bytes())
    assert registry.models.get(imported).summary is None
    assert import_model(registry, "again", export_model(registry, imported)).digest == imported.digest


def test_imports_that_race_under_one_key_make_one_version(registry, exported, monkeypatch):
    write, both_have_looked = registry.db.write, Barrier(2, timeout=120)
    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setattr(registry.db, "write", lambda: (both_have_looked.wait(), write())[1])
        made = set(pool.map(lambda _: str(import_model(registry, "m", exported, "once")), range(2)))
    assert made == {"m@1"}
    assert import_model(registry, "m", exported).version == 2


@pytest.mark.parametrize(
    ("change", "of_the_card", "words"),
    [
        ({"chosen": 7}, {}, "not one that finished"),
        ({"candidates": []}, {}, "not one that finished"),
        ({}, {"skill": None, "failure": "It broke."}, "not one that finished"),
        ({}, {"failure": "It broke."}, "either scores or a failure"),
        ({}, {"skill": None}, "either scores or a failure"),
        ({}, {"family": "mlp"}, "that its spec names"),
        ({}, {"family": "mlp", "spec": {"family": "mlp"}}, "the model's family"),
        (None, {}, "the same index"),
    ],
)
def test_scorecards_that_contradict_themselves_or_the_model_are_refused(tmp_path, exported, change, of_the_card, words):
    artifact = Artifact.from_bytes(exported)
    summary = artifact.manifest["provenance"]["summary"]
    summary["candidates"][0] |= of_the_card
    summary |= {"candidates": summary["candidates"] * 2} if change is None else change
    with open_registry(home=tmp_path / "target") as registry, pytest.raises(InputError, match=words):
        import_model(registry, "bad", artifact.to_bytes())


def test_a_damaged_file_is_refused_and_leaves_no_version(tmp_path, outcome, exported):
    changed, misshapen = Artifact.from_bytes(exported), outcome.emulator.to_artifact()
    changed.arrays["scaling/state_mean"] += 1
    misshapen.arrays.update({name: np.ones((9, 9)) for name in misshapen.arrays if name.startswith("weights/")})
    padded = outcome.emulator.to_artifact()
    padded.arrays["junk"] = np.zeros(10)
    misnamed, misnoted = outcome.emulator.to_artifact(), Artifact.from_bytes(exported)
    misnamed.manifest["schema"]["variables"] = misnoted.manifest["provenance"]["summary"]["notes"] = ["\ud800"]
    artifacts = (changed, misshapen, padded, misnamed, misnoted, Artifact({}, {}))
    bottomless = safetensors.numpy.save({"manifest.json": np.frombuffer(b"[" * 100_000, np.uint8)})
    with open_registry(home=tmp_path / "target") as registry:
        for content in (b"", exported[:-8], bottomless, *map(Artifact.to_bytes, artifacts)):
            with pytest.raises(InputError, match="damaged"):
                import_model(registry, "bad", content)
        assert registry.models.list().items == []
