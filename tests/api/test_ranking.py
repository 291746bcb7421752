"""The order that every leaderboard shows."""

from chaoscast_api.shapes.models import Leaderboard
from chaoscast_emulators.selection.plan import Trial
from chaoscast_emulators.selection.scorecard import Scorecard


def card(index, score=None, verdict=None, parameters=30):
    trial = Trial(index=index, spec={"family": "linear"}, seed=0)
    if score is None:
        return Scorecard.failed(trial, "It crashed.")
    skill = {"score": score, "valid_steps": 100, "one_step_rmse": 1e-3, "early_rmse": score}
    long_run = verdict and {"steps": 1000, "verdict": verdict}
    return Scorecard.of(trial, skill=skill, long_run=long_run, dropped=not verdict, parameters=parameters)


FAILED, DROPPED, DIVERGED, LARGE, SMALL = range(5)
CARDS = [
    card(FAILED),
    card(DROPPED, 0.5),
    card(DIVERGED, 4, "diverged"),
    card(LARGE, 3.02, "sound", parameters=5000),
    card(SMALL, 3, "sound"),
]


def ranking(**fields):
    return Leaderboard(candidates=CARDS, pending=0, **fields).model_dump()["ranking"]


def test_candidates_stand_by_their_merit_and_not_by_their_score():
    assert ranking(criterion="score") == [SMALL, LARGE, DIVERGED, DROPPED, FAILED]


def test_the_winner_of_another_rule_comes_first():
    assert ranking(criterion="score", chosen=LARGE) == [LARGE, SMALL, DIVERGED, DROPPED, FAILED]


def test_a_training_of_the_first_release_keeps_its_criterion():
    assert ranking(criterion="early_rmse", chosen=SMALL) == [SMALL, DROPPED, LARGE, DIVERGED, FAILED]
