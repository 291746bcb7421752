from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event, func, select

from chaoscast_emulators.base import InputError
from chaoscast_registry.errors import InUse, NotFound
from chaoscast_registry.tables import artifacts
from tests.support.stores import add_dataset, add_version, submit


def artifact_count(registry):
    with registry.db.read() as connection:
        return connection.scalar(select(func.count()).select_from(artifacts))


def test_each_form_of_reference_takes_one_query(registry):
    for weight in range(3):
        add_version(registry, weight=weight)
    assert registry.models.resolve("lorenz").version == 3
    registry.aliases.set("lorenz", "champion", 1)
    registry.aliases.set("lorenz", "trial", 2)
    queries = []
    event.listen(registry.db.engine, "before_cursor_execute", lambda *event: queries.append(event))
    refs = {"lorenz": 1, "lorenz@latest": 3, "lorenz@2": 2, "lorenz@trial": 2}
    assert {ref: registry.models.resolve(ref).version for ref in refs} == refs
    assert len(queries) == len(refs)
    for ref, cause in {"other": "no model", "lorenz@9": "no version", "lorenz@": "no alias"}.items():
        with pytest.raises(NotFound, match=cause):
            registry.models.resolve(ref)
    with pytest.raises(NotFound):
        registry.aliases.set("lorenz", "trial", 10**30)


def test_version_numbers_are_never_used_twice(registry):
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: add_version(registry).version, range(8))) == list(range(1, 9))
    registry.models.delete("lorenz", 8)
    assert (registry.models.resolve("lorenz").version, add_version(registry).version) == (7, 9)
    registry.models.delete("lorenz")
    assert registry.models.list().items == []
    with pytest.raises(NotFound, match="no model"):
        registry.models.versions("lorenz")
    assert add_version(registry).version == 10


def test_equal_artifacts_are_stored_once_and_go_with_their_last_version(registry):
    first, twin = add_version(registry, "a"), add_version(registry, "b")
    content = registry.models.artifact(first)
    assert artifact_count(registry) == 1
    registry.models.delete("a")
    assert registry.models.artifact(twin) == content
    registry.models.delete("b")
    assert artifact_count(registry) == 0


def test_the_list_has_each_models_newest_version(registry):
    for name in "abca":
        add_version(registry, name)
    first = registry.models.list(limit=2)
    listed = first.items + registry.models.list(cursor=first.next).items
    assert [(version.model, version.version) for version in listed] == [("a", 2), ("c", 1), ("b", 1)]


def test_every_move_of_an_alias_is_recorded(registry):
    add_version(registry), add_version(registry)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda turn: registry.aliases.set("lorenz", "live", 1 + turn % 2), range(8)))
    registry.aliases.delete("lorenz", "live")
    moves = registry.aliases.history("lorenz").items[::-1]
    assert (len(moves), moves[-1].version, registry.aliases.of(["lorenz"])) == (9, None, {"lorenz": {}})
    assert [move.previous for move in moves] == [None] + [move.version for move in moves[:-1]]
    for alias in ("3", "latest", "a@b", "", "x\n"):
        with pytest.raises(InputError, match="alias"):
            registry.aliases.set("lorenz", alias, 1)


def test_what_is_in_use_cannot_be_deleted(registry):
    dataset = add_dataset(registry)
    model = add_version(registry, dataset_id=dataset)
    job = submit(registry, "report", datasets=[dataset], model=model)
    for delete in (lambda: registry.datasets.delete(dataset), lambda: registry.models.delete("lorenz")):
        with pytest.raises(InUse, match=job.id):
            delete()
    registry.jobs.cancel(job.id)
    with pytest.raises(InUse, match="lorenz@1"):
        registry.datasets.delete(dataset)
    registry.aliases.set("lorenz", "live", 1)
    with pytest.raises(InUse, match="live"):
        registry.models.delete("lorenz", 1)
    registry.aliases.delete("lorenz", "live")
    registry.models.delete("lorenz", 1)
    registry.datasets.delete(dataset)
    for needs in ({"datasets": [dataset]}, {"model": model}):
        with pytest.raises(NotFound):
            submit(registry, **needs)


def test_of_a_racing_submission_and_deletion_exactly_one_wins(registry):
    with ThreadPoolExecutor(2) as pool:
        for _ in range(10):
            model = add_version(registry)
            racers = [
                pool.submit(submit, registry, model=model),
                pool.submit(registry.models.delete, "lorenz", model.version),
            ]
            outcome = [type(racer.exception()).__name__ for racer in racers]
            assert outcome in (["NoneType", "InUse"], ["NotFound", "NoneType"])


def test_a_report_outlives_its_model(registry):
    model = add_version(registry)
    with registry.db.write() as connection:
        report = registry.reports.add(connection, b"findings", of=model, dataset_id="d", job_id="j")
    registry.models.delete("lorenz")
    assert registry.reports.content(report) == b"findings"
    assert [len(registry.reports.list(model=name).items) for name in ("lorenz", "other")] == [1, 0]
    registry.reports.delete(report)
    with pytest.raises(NotFound):
        registry.reports.delete(report)
