import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import odeint
from scipy.signal import lfilter

from chaoscast_emulators import ForecastRequest, InputError, Trajectories, forecast, train
from chaoscast_emulators.families.linear import LinearSpec
from chaoscast_emulators.selection.default_search import _is_exact
from chaoscast_emulators.selection.plan import Plan
from chaoscast_emulators.selection.profile import Profile
from chaoscast_emulators.selection.proposals import networks, together
from chaoscast_emulators.selection.split import Split
from chaoscast_emulators.selection.trials import Trials
from chaoscast_emulators.selection.winner import Winner
from tests.emulators.truth import driven, lorenz

SMALL = {"family": "features", "units": 80}
RIGHT_WING = {"name": "right", "box": {"x0": [0, None]}}


def states(emulator, history, steps, **options):
    return forecast(emulator, ForecastRequest(history=history, steps=steps, **options)).states


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(150, 400), st.integers(1, 3), st.integers(1, 6), st.integers(40, 100), st.booleans())
def test_no_fold_is_scored_on_a_row_that_it_fitted(length, lead, history, gap, rotate):
    data = Trajectories.of(np.arange(length)).keep(np.arange(length) % gap != 0)
    for fold in Split.of(data, Plan(lead=lead)).folds(history, 10, rotate=rotate):
        values = fold.held.states[:, 0]
        scored = np.unique(
            np.concatenate([values[row + 1 : row + 1 + fold.held.rows_after()[row]] for row in fold.starts])
        )
        assert len(scored)
        assert not np.isin(scored, fold.train.states).any()
        assert (values[fold.starts] - values[fold.starts - history + 1] == (history - 1) * lead).all()


def test_a_shared_model_is_scored_on_sites_that_it_never_saw_and_then_learns_them():
    waves = np.sin(np.arange(600)[:, None] * 0.3 + np.arange(8))
    data = Trajectories.of(waves[:, :6], layout="sites")
    split = Split.of(data, Plan())
    folds = [split.folds(2, 2, rotate=False)[0].without_sites(split.unseen_sites(turn), False) for turn in range(4)]
    assert sorted(name for fold in folds for name in fold.held.schema.variables) == list(data.schema.variables)
    fold = folds[0]
    assert sorted(fold.train.schema.variables + fold.held.schema.variables) == list(data.schema.variables)
    outcome = train(data, candidates=[{"family": "linear", "delays": 2, "shared": True}])
    assert outcome.summary.refitted
    np.testing.assert_allclose(states(outcome.emulator, waves[:2], 50), waves[2:52], atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_the_unseen_sites_are_every_fourth_by_step_size_in_any_order_of_columns(seed):
    speeds = np.random.default_rng(seed).permutation(np.arange(1, 10))
    split = Split.of(Trajectories.of(np.sin(np.arange(600)[:, None] * speeds / 10), layout="sites"), Plan())
    assert set(speeds[split.unseen_sites(0)]) == {9, 5, 1}


@pytest.mark.parametrize("repeats", [1, 4])
def test_a_somewhat_worse_refit_is_kept_only_if_the_checked_model_never_met_a_part_of_the_input(repeats, monkeypatch):
    drive = np.tile(np.random.default_rng(0).standard_normal(4000 // repeats), repeats)
    noise = 0.02 * np.random.default_rng(1).standard_normal(len(drive))
    data, fit = Trajectories.of(lfilter([0, 1], [1, -0.8], drive) + noise, drive), Trials.fit

    def spoilt(trials, spec, rows, *rest):
        return fit(trials, spec.model_copy(update={"ridge": 0.2}) if len(rows) == len(data) else spec, rows, *rest)

    monkeypatch.setattr(Trials, "fit", spoilt)
    monkeypatch.setattr(Winner, "wants_refit", True)
    assert train(data, candidates=[{"family": "linear"}]).summary.refitted == (repeats > 1)


def test_excluded_rows_reach_nothing():
    run = lorenz(4000)
    spoilt = np.where(run[:, :1] >= 0, 1000 + run**2, run)
    models = [train(Trajectories.of(rows), exclude=[RIGHT_WING], candidates=[SMALL]).emulator for rows in (run, spoilt)]
    assert models[0].digest == models[1].digest


def test_the_whole_dataset_sets_the_units_only_when_asked():
    run = lorenz(4000)
    plan = {"exclude": [RIGHT_WING], "candidates": [SMALL], "standardise": "all"}
    emulator = train(Trajectories.of(run), **plan).emulator
    np.testing.assert_allclose([emulator.scaling.state_mean, emulator.scaling.state_std], [run.mean(0), run.std(0)])
    left, right = (
        forecast(emulator, ForecastRequest(history=run[[row]], steps=1)) for row in run[:, 0].argsort()[[1000, -100]]
    )
    assert (len(left.warnings), right.warnings[0].code) == (0, "unfamiliar_state")


def test_networks_for_sites_are_given_the_leaders_window():
    data = Trajectories.of(np.random.default_rng(0).standard_normal((3000, 4)), layout="sites")
    plan = Plan(shared=True)
    proposed = networks(Profile.of(Split.of(data, plan), plan, 200), LinearSpec(delays=150))
    assert {each["family"] for each in proposed if each["delays"] == 150} == {"mlp", "tdm"}


def test_changes_that_each_pay_are_tried_together():
    gains = LinearSpec(delays=8, ridge=0.1), LinearSpec(delays=4, ridge=0.5), LinearSpec(delays=2, ridge=0.1)
    (both,) = together(LinearSpec(delays=4, ridge=0.1), gains)
    assert LinearSpec(**both) == LinearSpec(delays=8, ridge=0.5)


@pytest.mark.parametrize(("delays", "score", "ends"), [(1, 12, True), (16, 12, False), (16, 25, True)])
def test_one_exact_step_ends_the_search_only_if_no_window_could_have_made_it(delays, score, ends):
    card = train(Trajectories.of(lorenz(400)), candidates=[LinearSpec(delays=delays)]).summary.candidates[0]
    skill = card.skill.model_copy(update={"one_step_rmse": 1e-9, "score": score})
    run = card.long_run.model_copy(update={"verdict": "sound"})
    assert _is_exact([card.model_copy(update={"skill": skill, "long_run": run})]) == ends


def test_an_array_is_not_taken_for_trajectories():
    with pytest.raises(InputError, match=r"Trajectories\.of"):
        train(lorenz(100))


def test_the_default_search_finds_the_equations_in_one_wing_and_stops():
    outcome = train(Trajectories.of(lorenz(4000), dt=0.02), exclude=[RIGHT_WING])
    assert len(outcome.summary.candidates) == 3
    assert not outcome.summary.notes
    test = lorenz(1000, seed=1)
    row = int(test[:900, 0].argmax())
    np.testing.assert_allclose(states(outcome.emulator, test[row : row + 1], 50), test[row + 1 : row + 51], atol=1e-4)


def test_the_default_search_finds_a_window_within_max_history_and_repeats_from_its_seed():
    series = np.sin(np.arange(150) * 0.7) ** 3 + 0.01 * np.random.default_rng(0).standard_normal(150)
    first, second = (train(Trajectories.of(series), max_history=6, budget_seconds=1e4) for _ in range(2))
    assert first.emulator.digest == second.emulator.digest
    assert max(card.spec.history_needed for card in first.summary.candidates) <= 6
    future = np.sin(np.arange(150, 170) * 0.7) ** 3
    np.testing.assert_allclose(states(first.emulator, series[-6:, None], 20)[:, 0], future, atol=0.1)


def test_a_model_that_follows_a_trend_is_not_faulted_for_its_climate():
    times = np.arange(550.0)
    series = 0.02 * times + np.sin(0.3 * times)
    seen = series[:500, None] + 0.02 * np.random.default_rng(0).standard_normal((500, 1))
    outcome = train(
        Trajectories.of(seen), candidates=[{"family": "linear", "delays": 30}, {"family": "local", "delays": 30}]
    )
    assert not outcome.summary.notes
    np.testing.assert_allclose(states(outcome.emulator, seen, 50)[:, 0], series[500:], atol=0.1)


def test_data_that_only_start_to_move_at_the_end_cost_a_row_and_not_the_training():
    data = Trajectories.of(np.append(np.zeros(90), np.arange(1.0, 11)))
    cards = train(data, candidates=[{"family": "local"}, {"family": "linear"}]).summary.candidates
    assert "do not vary" in cards[0].failure
    assert cards[1].failure is None


def test_white_noise_is_said_to_be_no_better_than_climatology():
    data = Trajectories.of(np.random.default_rng(0).standard_normal((3000, 2)))
    summary = train(data, candidates=[{"family": "linear"}]).summary
    assert not summary.beats_baselines
    assert "does not beat climatology" in summary.notes[0]
    assert summary.baselines["persistence"].early_rmse == pytest.approx(np.sqrt(2), rel=0.1)


@pytest.mark.parametrize("spec", [SMALL, {"family": "esn", "units": 80, "warmup": 5}, {"family": "local"}])
def test_results_do_not_depend_on_units(spec):
    run, scale, offset = lorenz(1500), np.array([1e-6, 1e6, 1]), np.array([0, 0, 1e6])
    plain, odd = (train(Trajectories.of(rows), candidates=[spec]).emulator for rows in (run, run * scale + offset))
    converted = (states(odd, run[:50] * scale + offset, 20) - offset) / scale
    np.testing.assert_allclose(converted, states(plain, run[:50], 20), atol=1e-4)


def test_a_grid_and_repeats_give_a_scorecard_each_and_a_failure_is_a_row():
    plan = {"candidates": [{"family": "linear"}], "grid": {"delays": [1, 2, 500]}, "repeats": 2}
    summary = train(Trajectories.of(*driven(300)), **plan).summary
    assert [(card.spec.delays, card.seed) for card in summary.candidates] == [
        (d, s) for s in (0, 1) for d in (1, 2, 500)
    ]
    assert summary.chosen == 1
    assert "window of 500 rows" in summary.candidates[2].failure


def test_a_lead_makes_longer_steps():
    run = lorenz(4000)
    emulator = train(Trajectories.of(run, dt=0.02), lead=3, candidates=[SMALL | {"units": 200}]).emulator
    assert emulator.schema.dt == pytest.approx(0.06)
    np.testing.assert_allclose(states(emulator, run[:1], 5), run[3:16:3], atol=1e-2)


def test_one_candidate_finishes_whatever_the_budget():
    summary = train(Trajectories.of(lorenz(800)), candidates=[SMALL], repeats=3, budget_seconds=1e-6).summary
    assert [card.failure is None for card in summary.candidates] == [True, False, False]


def test_the_reference_density_prefers_the_whole_attractor():
    data, reference = Trajectories.of(lorenz(4000)), Trajectories.of(lorenz(20_000, seed=1))
    candidates = [{"family": "linear"}, SMALL | {"units": 200}]
    cards = train(data, reference=reference, rule="reference_density", candidates=candidates).summary.candidates
    assert cards[1].long_run.density_rmse < 0.02 < 0.3 < cards[0].long_run.density_rmse
    assert [card.long_run.verdict for card in cards] == ["wrong_climate", "sound"]


@pytest.mark.parametrize(
    ("rows", "plan", "words"),
    [
        (np.column_stack([np.arange(50), np.ones(50)]), {}, "'x1' is constant"),
        (np.arange(50) * 1e200, {}, "Change its units"),
        (np.arange(50) * 1e-200, {}, "Change its units"),
        (
            np.append(np.arange(50), 1e200),
            {"exclude": [{"name": "spike", "box": {"x0": [99, None]}}], "standardise": "all"},
            "Change its units",
        ),
        (np.arange(5), {}, "5 samples are too few"),
        (np.arange(50), {"lead": 10}, "too few at a lead of 10"),
        (np.arange(50), {"candidates": [{"family": "linear", "delays": 60}]}, "window of 60 rows"),
        (np.arange(50), {"exclude": [{"name": "most", "box": {"x0": [3, None]}}]}, "excluded regions leave only 2"),
        (np.arange(50), {"exclude": [{"name": "typo", "box": {"y": [3, None]}}]}, "no 'y'"),
        (np.arange(50), {"candidates": [{"family": "linear"}], "grid": {"hidden": [[8]]}}, "hidden does not suit"),
        (np.arange(50), {"candidates": [{"family": "linear", "season": True}]}, "no dates"),
    ],
)
def test_refusals_name_the_cause(rows, plan, words):
    with pytest.raises(InputError, match=words):
        train(Trajectories.of(rows), **plan)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_default_search_ends_at_a_law_that_is_no_polynomial(noise):
    states = odeint(lambda x, time: 0.3 - np.sin(x), [-3.0], np.arange(400) * 0.03, rtol=1e-12, atol=1e-12)
    seen = states + noise * states.std() * np.random.default_rng(0).normal(size=states.shape)
    outcome = train(Trajectories.of(seen, variables=["x"], dt=0.03))
    assert outcome.emulator.equations()[0].endswith("sin(x)")
    assert [card.law for card in outcome.summary.candidates][-1] == "exact"
    assert len(outcome.summary.candidates) <= 4


def test_a_law_that_leaves_a_pattern_in_its_noise_does_not_end_the_search():
    rows = np.arange(400)
    series = 0.01 * rows + 0.1 * np.cos(2 * np.pi * rows / 3) + 0.1 * np.random.default_rng(0).normal(size=400)
    summary = train(Trajectories.of(series), max_history=8).summary
    assert "exact" not in [card.law for card in summary.candidates]
    assert summary.candidates[summary.chosen].family != "equations"


def test_a_short_polynomial_that_leaves_only_noise_ends_the_search():
    seen = lorenz(3000) + 0.1 * np.random.default_rng(0).normal(size=(3000, 3))
    summary = train(Trajectories.of(seen, dt=0.02)).summary
    assert summary.candidates[summary.chosen].parameters == 7
    assert not any(card.spec.uses_torch or getattr(card.spec, "tanh_units", 0) for card in summary.candidates)


@pytest.mark.slow
def test_a_law_that_is_only_near_the_truth_is_scored_on_every_block():
    def swing(state, time):
        return state[1], -np.sin(state[0]) - 0.02 * state[1] + 0.003 * np.sin(2.7 * time)  # and a push that is hidden

    run = odeint(swing, [2.9, 0], np.arange(600) * 0.1, rtol=1e-12, atol=1e-12)
    summary = train(Trajectories.of(run, dt=0.1), max_history=1).summary
    (law,) = (card for card in summary.candidates if card.family == "equations")
    assert (law.law, law.dropped, len(law.skill.block_scores)) == ("approximate", False, 5)
    assert law.skill.score > summary.candidates[0].skill.score + 1
