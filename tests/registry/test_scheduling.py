"""The order in which workers take jobs. Time passes by moving a claim's start back, so nothing here waits."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from chaoscast_registry import garbage_collection
from chaoscast_registry.leases import JobPart
from chaoscast_registry.tables import api_keys, garbage, jobs
from tests.support.stores import submit, succeed


def work(registry, claim, seconds):
    """As if the claim had run for this long."""
    with registry.db.write() as connection:
        connection.execute(update(jobs).filter_by(id=claim.id).values(claimed_at=jobs.c.claimed_at - seconds))
        connection.execute(update(jobs).values(turn=jobs.c.turn - seconds))
        connection.execute(update(api_keys).values(usage_at=api_keys.c.usage_at - seconds))


def end_turn(registry, claim, seconds=2):
    work(registry, claim, seconds)
    with registry.leases.fenced(claim) as connection:
        registry.leases.end_turn(connection, claim)


def test_long_jobs_take_turns_and_a_new_one_passes_them(registry):
    long = [submit(registry, "rollout").id for _ in range(3)]
    order = []
    for _ in range(12):
        order.append((claim := registry.leases.claim()).id)
        end_turn(registry, claim)
    assert order == long * 4
    assert submit(registry).id == registry.leases.claim().id


def test_a_long_job_is_passed_for_ten_minutes_at_most(registry):
    long = submit(registry, "rollout")
    end_turn(registry, registry.leases.claim(), 86_400)
    order = []
    for _ in range(4):
        submit(registry)
        order.append((claim := registry.leases.claim()).id)
        work(registry, claim, 250)
        succeed(registry, claim)
    assert order.index(long.id) == 3


def test_a_later_training_passes_the_rest_of_a_sweep(registry):
    sweep = submit(registry)
    registry.leases.split(registry.leases.claim(), [JobPart("trial", {}, 0.02)] * 50)
    later = submit(registry)
    for _ in range(3):
        trial = registry.leases.claim()
        assert trial.parent_id == sweep.id
        work(registry, trial, 0.7)
        succeed(registry, trial)
    claim = registry.leases.claim()
    assert claim.id == later.id
    registry.leases.split(claim, [JobPart("trial", {}, 1)])
    assert registry.leases.claim().parent_id == later.id


def test_keys_get_equal_numbers_of_workers_however_many_jobs_they_queued(registry):
    owners = {submit(registry, owner=owner).id: owner for owner in ["ada"] * 10 + ["bob"] * 4 + ["cy"]}
    assert Counter(owners[registry.leases.claim().id] for _ in range(7)) == {"ada": 3, "bob": 3, "cy": 1}


def test_keys_share_one_worker_by_time_and_not_by_the_number_of_jobs(registry):
    lengths, spent, draw = {"ada": 6, "bob": 3, "cy": 0.5}, Counter(), random.Random(0)
    for name in lengths:
        registry.keys.create(name, "write")
    owners = {submit(registry, owner=owner).id: owner for owner in lengths}
    while spent.total() < 90:
        owner = owners[(claim := registry.leases.claim()).id]
        spent[owner] += (seconds := lengths[owner] * draw.uniform(0.5, 1.5))
        end_turn(registry, claim, seconds)
    assert spent == pytest.approx(dict.fromkeys(lengths, 30), abs=9)


def test_the_spare_takes_only_other_jobs_while_long_ones_block_the_workers_and_each_only_once(registry):
    leases = registry.leases
    submit(registry)
    assert leases.claim(spare=True) is None
    leases.split(leases.claim(), [JobPart("trial", {}, 0.2)] * 5)
    first, second = leases.claim(), leases.claim()
    work(registry, first, 11)
    other = submit(registry)
    assert (leases.needs_spare(), leases.claim(spare=True)) == (False, None)
    work(registry, second, 11)
    assert leases.needs_spare()
    claim = leases.claim(spare=True)
    assert claim.id == other.id
    work(registry, claim, 61)
    leases.evict(claim)
    assert (leases.needs_spare(), leases.claim(spare=True)) == (False, None)
    assert other.id in [claim.id for claim in iter(leases.claim, None)]


def test_only_an_attempt_that_ended_its_turn_hands_on_its_place(registry):
    submit(registry, "rollout")
    end_turn(registry, first := registry.leases.claim(), 5)
    second = registry.leases.claim()
    assert (second.place, second.earlier_seconds) == (first.place, pytest.approx(5, abs=3))
    registry.leases.lose(second, "It froze.")
    assert registry.leases.claim().place != first.place


def test_the_last_attempt_and_the_next_may_mark_their_place_together(registry):
    submit(registry, "rollout")
    end_turn(registry, first := registry.leases.claim())

    def mark(number):
        if number % 2:
            return registry.leases.abandon(first)
        with registry.db.write() as connection:
            return garbage_collection.mark(connection, first.place, first.id)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(mark, range(60)))
    with registry.db.read() as connection:
        assert connection.execute(select(garbage.c.place, garbage.c.job_id)).all() == [(first.place, first.id)]


def test_a_waiting_job_says_what_it_waits_for(registry):
    def reason(job):
        assert registry.jobs.get(job.id) in registry.jobs.list().items
        return registry.jobs.get(job.id).waiting_reason

    first, second = submit(registry), submit(registry)
    assert "None is running" in reason(first)
    claim = registry.leases.claim()
    assert (reason(first), "finish another job" in reason(second)) == (None, True)
    other = registry.leases.claim()
    registry.leases.split(claim, [JobPart("trial", {}, 1)])
    assert "its next turn" in reason(first)
    trial = registry.leases.claim()
    assert reason(first) is None
    for job, claim in ((first, trial), (second, other)):
        registry.leases.postpone(claim, "The array store is on fire.")
        assert reason(job).endswith("on fire.")
    assert registry.jobs.cancel(second.id).waiting_reason is None


def test_postponing_costs_no_attempt_and_blocks_no_other_job(registry):
    stuck, other = submit(registry, "upload"), submit(registry)
    registry.leases.postpone(registry.leases.claim(), "Away.")
    assert registry.leases.claim().id == other.id
    for _ in range(5):
        registry.leases.postpone(registry.leases.claim(), "Away.")
    succeed(registry, registry.leases.claim())
    assert registry.jobs.get(stuck.id).state == "succeeded"
