import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chaoscast_emulators.selection.choice import choose, ranking
from chaoscast_emulators.selection.plan import Trial
from chaoscast_emulators.selection.scorecard import Scorecard


def ranked(*rows):
    cards = [Scorecard.failed(Trial(index=99, spec={"family": "linear"}, seed=0), "It crashed.")]
    for index, row in enumerate(rows):
        skill = {"score": 1, "valid_steps": 100, "one_step_rmse": 1e-3, "early_rmse": 1e-2, "driven_rmse": None}
        skill["block_scores"] = [1]
        long_run = {"steps": 1000, "verdict": "sound", "density_rmse": None, "repeats_points": None}
        skill, long_run = ({key: row.get(key, usual) for key, usual in part.items()} for part in (skill, long_run))
        trial = Trial(index=index, spec={"family": "linear"}, seed=0)
        own = {"parameters": row.get("parameters", 100), "law": row.get("law")}
        cards.append(Scorecard.of(trial, skill=skill, long_run=long_run, **own))
    return ranking(cards)


def winner(*rows, rule="skill"):
    return choose(ranked(*rows), rule).card.index


@pytest.mark.parametrize(
    ("loser", "better"),
    [
        ({"score": 2}, {"score": 3}),
        ({"score": -0.5}, {"score": -0.1}),
        ({"score": 3, "verdict": "wrong_climate"}, {"score": 2.6}),
        ({"score": 3, "verdict": "diverged"}, {"score": 2, "verdict": "wrong_climate"}),
        ({"score": 0.1}, {"score": 3, "verdict": "wrong_climate"}),
        ({"score": 0.29}, {"score": 0.3, "verdict": "wrong_climate"}),
        ({"score": 3.03, "parameters": 5000}, {"score": 3, "parameters": 30}),
        ({"score": 0.954, "parameters": 38}, {"score": 0.952, "parameters": 28}),
        ({"score": 2.1}, {"score": 2, "law": "exact"}),
        ({"score": 2.4, "law": "exact"}, {"score": 3.2}),
        ({"score": 16}, {"score": 14, "law": "exact", "one_step_rmse": 1e-8}),
        ({"score": 3.2}, {"score": 2.4, "law": "exact", "block_scores": [2, 2.8]}),
        ({"score": 3, "parameters": 5}, {"score": 3.2, "parameters": 5000}),
    ],
)
def test_the_default_rule(loser, better):
    assert (winner(loser, better), winner(better, loser)) == (1, 0)


CANDIDATES = st.fixed_dictionaries(
    {
        "score": st.floats(-3, 30),
        "valid_steps": st.integers(0, 1000),
        "early_rmse": st.floats(1e-4, 3),
        "driven_rmse": st.none() | st.floats(1e-4, 3),
        "parameters": st.integers(1, 10**6),
        "law": st.sampled_from([None, "approximate", "exact"]),
        "verdict": st.sampled_from(["sound", "wrong_climate", "diverged"]),
    }
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(CANDIDATES, min_size=2, max_size=5), CANDIDATES)
def test_another_rival_changes_the_order_of_no_two_and_can_only_win_itself(field, rival):
    before, after = ([each.card.index for each in ranked(*rows)] for rows in (field, [*field, rival]))
    assert [index for index in after if index != len(field)] == before
    assert winner(*field, rival) in (winner(*field), len(field))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(CANDIDATES, st.floats(1e-3, 5))
def test_a_higher_score_never_loses(row, gain):
    assert winner(row, row | {"score": row["score"] + gain}) == 1


@pytest.mark.parametrize(("rule", "expected"), [("one_step", 1), ("density", 2), ("no_repeats", 3), ("skill", 0)])
def test_the_papers_rules(rule, expected):
    rows = [
        {"score": 9, "density_rmse": 0.4, "repeats_points": True},
        {"one_step_rmse": 1e-9, "verdict": "diverged"},
        {"density_rmse": 0.003, "repeats_points": True},
        {"density_rmse": 0.03, "repeats_points": False},
    ]
    assert winner(*rows, rule=rule) == expected


@pytest.mark.parametrize(("score", "expected"), [(0.305, 0), (0.32, 1)])
def test_an_average_must_gain_more_than_luck_gives(score, expected):
    cards = [each.card for each in ranked({"score": 0.3}, {"score": score})]
    cards = [card.model_copy(update={"family": "average"}) if card.index else card for card in cards]
    assert choose(ranking(cards)).card.index == expected
