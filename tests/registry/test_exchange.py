import numpy as np
import pytest

from chaoscast_emulators.artifact import Artifact
from chaoscast_emulators.base import InputError
from chaoscast_emulators.data.trajectories import Trajectories
from chaoscast_emulators.selection.search import train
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


def test_a_damaged_file_is_refused_and_leaves_no_version(tmp_path, outcome, exported):
    changed, misshapen = Artifact.from_bytes(exported), outcome.emulator.to_artifact()
    changed.arrays["scaling/state_mean"] += 1
    misshapen.arrays.update({name: np.ones((9, 9)) for name in misshapen.arrays if name.startswith("weights/")})
    padded = outcome.emulator.to_artifact()
    padded.arrays["junk"] = np.zeros(10)
    with open_registry(home=tmp_path / "target") as registry:
        for content in (b"", exported[:-8], *map(Artifact.to_bytes, (changed, misshapen, padded, Artifact({}, {})))):
            with pytest.raises(InputError, match="damaged"):
                import_model(registry, "bad", content)
        assert registry.models.list().items == []
