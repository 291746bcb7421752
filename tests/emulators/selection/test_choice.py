import pytest

from chaoscast_emulators.selection.choice import choose, ranking
from chaoscast_emulators.selection.plan import Trial
from chaoscast_emulators.selection.scorecard import Scorecard


def winner(*rows, rule="skill"):
    cards = [Scorecard.failed(Trial(index=99, spec={"family": "linear"}, seed=0), "It crashed.")]
    for index, row in enumerate(rows):
        skill = {"score": 1, "valid_steps": 100, "one_step_rmse": 1e-3, "early_rmse": 1e-2, "driven_rmse": None}
        skill["early_steps"] = 50
        long_run = {"steps": 1000, "verdict": "sound", "density_rmse": None, "repeats_points": None}
        skill, long_run = ({key: row.get(key, usual) for key, usual in part.items()} for part in (skill, long_run))
        trial = Trial(index=index, spec={"family": "linear"}, seed=0)
        cards.append(Scorecard.of(trial, skill=skill, long_run=long_run, parameters=row.get("parameters", 100)))
    return choose(ranking(cards), rule).card.index


@pytest.mark.parametrize(
    ("loser", "better"),
    [
        ({"score": 2}, {"score": 3}),
        ({"score": 3, "verdict": "wrong_climate"}, {"score": 2}),
        ({"score": 3, "verdict": "diverged"}, {"score": 2, "verdict": "wrong_climate"}),
        ({"score": 0.1}, {"score": 3, "verdict": "wrong_climate"}),
        ({"score": 3.05, "parameters": 5000}, {"score": 3, "parameters": 30}),
        ({"score": 0.954, "parameters": 38}, {"score": 0.952, "parameters": 28}),
        ({"valid_steps": 0, "early_rmse": 1.2}, {"valid_steps": 0, "early_rmse": 0.8, "verdict": "wrong_climate"}),
        ({"score": 0.06, "valid_steps": 20, "early_rmse": 1.4}, {"score": 0.03, "valid_steps": 10, "early_rmse": 0.7}),
        ({"score": 0.026, "valid_steps": 6, "early_rmse": 1.12}, {"score": 0.019, "early_rmse": 0.398}),
        (
            {"score": 0.06, "valid_steps": 34, "early_rmse": 0.44},
            {"score": 0.17, "valid_steps": 60, "early_rmse": 0.56},
        ),
        ({"score": 2, "early_rmse": 0.1, "driven_rmse": 0.5}, {"early_rmse": 0.1, "driven_rmse": 0.2}),
    ],
)
def test_the_default_rule(loser, better):
    assert (winner(loser, better), winner(better, loser)) == (1, 0)


def test_climate_counts_while_some_candidate_stays_valid():
    rows = [
        {"score": 1, "valid_steps": 40, "early_rmse": 0.41, "verdict": "diverged"},
        {"score": 0.98, "early_rmse": 0.2},
        {"score": 0.1, "early_rmse": 0.19, "verdict": "wrong_climate"},
    ]
    assert winner(*rows) == 1


@pytest.mark.parametrize(("rule", "expected"), [("one_step", 1), ("density", 2), ("no_repeats", 3), ("skill", 0)])
def test_the_papers_rules(rule, expected):
    rows = [
        {"score": 9, "density_rmse": 0.4, "repeats_points": True},
        {"one_step_rmse": 1e-9, "verdict": "diverged"},
        {"density_rmse": 0.003, "repeats_points": True},
        {"density_rmse": 0.03, "repeats_points": False},
    ]
    assert winner(*rows, rule=rule) == expected
