"""What a training gives does not depend on how fast the machine is, unless a budget of time is given."""

import itertools
import logging
import time

import numpy as np
import pytest
from scipy.signal import lfilter

from chaoscast_emulators import Trajectories, train
from chaoscast_emulators.families.linear import LinearSpec
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.search import Search
from tests.emulators.truth import lorenz

NOISE = Trajectories.of(lfilter([1], [1, -1.2, 0.5], np.random.default_rng(0).standard_normal(200)))


def test_a_machine_on_which_every_look_at_the_clock_takes_a_minute_gives_the_same_model(monkeypatch):
    usual = train(NOISE, max_history=8)
    ticks = itertools.count(step=60.0)
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    slow = train(NOISE, max_history=8)
    assert slow.emulator.digest == usual.emulator.digest
    assert slow.summary.notes == usual.summary.notes
    assert not any("budget" in note for note in slow.summary.notes)
    assert "average" in {card.family for card in slow.summary.candidates}


def test_a_search_that_a_budget_cut_says_what_it_missed():
    summary = train(Trajectories.of(lorenz(3000)), budget_seconds=1e-3).summary
    assert [card.family for card in summary.candidates] == ["linear"]
    assert any("budget of 0.001 s cut" in note and "polynomial" in note for note in summary.notes)


def test_a_refit_that_the_deadline_reaches_is_not_kept(monkeypatch):
    search, now = Search(NOISE, Plan(max_history=8, budget_seconds=100)), [0.0]
    card, checked = search.run(search.next_round([])[0])
    fit = LinearSpec.fit

    def overrunning(spec, task):
        weights, now[0] = fit(spec, task), 101.0
        return weights

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    assert search.conclude([card], lambda _: checked, deadline=100).summary.refitted
    monkeypatch.setattr(LinearSpec, "fit", overrunning)
    outcome = search.conclude([card], lambda _: checked, deadline=100)
    assert outcome.emulator.weights is checked.weights
    assert "no time to refit" in outcome.summary.notes[-1]


def test_a_candidate_far_behind_on_the_first_block_is_tried_no_further():
    search = Search(NOISE, Plan())
    trial = search.next_round([])[0]
    (whole, _), (dropped, model) = (search.run(trial.model_copy(update={"bar": bar})) for bar in (-9, 9))
    assert (len(whole.skill.block_scores), whole.dropped) == (5, False)
    assert (dropped.skill.block_scores, dropped.dropped, model) == (whole.skill.block_scores[:1], True, None)


@pytest.mark.parametrize(
    ("error", "words", "level"),
    [(np.linalg.LinAlgError("singular"), "numerically", logging.INFO), (ValueError("shapes"), "shapes", logging.ERROR)],
)
def test_a_fault_in_a_fit_is_logged_and_not_passed_off_as_a_breakdown(monkeypatch, caplog, error, words, level):
    def failing(spec, task):
        raise error

    monkeypatch.setattr(LinearSpec, "fit", failing)
    caplog.set_level(logging.INFO)
    cards = train(NOISE, candidates=[{"family": "linear"}, {"family": "local"}]).summary.candidates
    assert words in cards[0].failure
    assert [(record.levelno, record.exc_info[1]) for record in caplog.records] == [(level, error)]
