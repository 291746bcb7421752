"""A training's scorecards as one table."""

import pandas as pd

from chaoscast.transport import Record

_COLUMNS = [
    *("family", "chosen", "score", "valid_steps", "censored", "early_rmse", "driven_rmse", "one_step_rmse"),
    *("verdict", "climate_error", "density_rmse", "repeats_points"),
    *("parameters", "seconds", "seed", "spec", "failure"),
]


def leaderboard(model: Record) -> pd.DataFrame:
    cards = {card["index"]: card for card in model["candidates"]}
    rows = {index: _flat(cards[index], model["chosen"]) for index in model["ranking"]}
    rows |= {name: {"family": name, "chosen": False, **skill} for name, skill in model["baselines"].items()}
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="candidate"), _COLUMNS)


def _flat(card: Record, chosen: int) -> Record:
    return {**card, **(card["skill"] or {}), **(card["long_run"] or {}), "chosen": card["index"] == chosen}
