"""A training's scorecards as one table."""

import pandas as pd

from chaoscast.transport import Record

_COLUMNS = [
    *("family", "chosen", "score", "valid_steps", "early_rmse", "one_step_rmse"),
    *("verdict", "climate_error", "density_rmse", "repeats_points"),
    *("parameters", "seconds", "seed", "spec", "failure"),
]


def leaderboard(model: Record) -> pd.DataFrame:
    cards = {
        card["index"]: card
        | (card["skill"] or {})
        | (card["long_run"] or {})
        | {"chosen": card["index"] == model["chosen"]}
        for card in model["candidates"]
    }
    ranked = sorted(cards.items(), key=lambda item: _rank(item[1]))
    baselines = [(name, {"family": name, "chosen": False, **skill}) for name, skill in model["baselines"].items()]
    rows = dict([*ranked, *baselines])
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="candidate"), _COLUMNS)


def _rank(card: Record) -> tuple[bool, bool, float, float]:
    return not card["chosen"], card["skill"] is None, -card.get("score", 0), card.get("early_rmse", 0)
