"""The calibration that version 0.1 stored, in today's form: a spread that depends on the lead alone."""

import numpy as np

from chaoscast_emulators.artifact import prefixed, section
from chaoscast_emulators.base import NamedArrays
from chaoscast_emulators.metrics.skill import VALID
from chaoscast_emulators.uncertainty.bands import COVERAGE, DEVIATES, PLAIN_RISK, deviate
from chaoscast_emulators.uncertainty.predictors import PREDICTORS


def is_legacy(arrays: NamedArrays) -> bool:
    return "bands/log_reach" in arrays


def upgraded(arrays: NamedArrays, width: int) -> NamedArrays:
    old, factor = section(arrays, "bands"), arrays["spread/factor"]
    middle, half, leads = old["middle"], old["half"], len(old["leads"])
    shares = np.minimum(np.exp(old["log_reach"]) / half, 1) ** 2
    log_spreads = np.log(half) + np.log(2 * shares / (1 + np.sqrt(1 - shares))) / 2  # inverts `Bands.interval`
    norms = {
        "low": middle - 1.5 * half,
        "high": middle + 1.5 * half,
        "middle": middle,
        "half": half,
        "ceiling": np.sqrt(2) * half,
        "rate": np.exp(old["log_drift"][0]) / 2,
        "error": np.exp(log_spreads[0, 0]) / deviate(COVERAGE),
        "tolerance": np.full_like(half, VALID),
    }
    even = np.zeros((len(PREDICTORS), leads, 1))
    noise = {"patterns": factor[:0], "diagonal": factor[0]}
    if len(factor) > 1:
        noise = {"patterns": factor, "diagonal": np.zeros(width)}
    noise |= {"slopes": even[:, 0], "centres": even[:, 0]} | {
        n: arrays[f"spread/{n}"] for n in ("gains", "persistence")
    }
    new = {name: array for name, array in arrays.items() if not name.startswith(("bands/", "spread/"))}
    new |= prefixed("norms", norms) | prefixed("noise", noise)
    for tier, (context, rare, log_spread) in enumerate(
        zip(old["contexts"], old["rare_miss"], log_spreads, strict=True)
    ):
        bands = {
            "context": context,
            "rare_error": rare,
            "kicks": np.empty((0, 1)),
            "growth_rate": 0.0,
            "even_odds": 1.0,
            "leads": old["leads"],
            "log_spread": log_spread,
            **dict.fromkeys(("slopes", "centres", "unknown"), even),
            "limits": np.zeros(2),
            "fades": True,
            "multiples": np.tile(DEVIATES / deviate(COVERAGE), (leads, 1)),
            "risk": PLAIN_RISK,
        }
        new |= prefixed(f"bands/{tier}", {name: np.asarray(value) for name, value in bands.items()})
    return new | {"kept": np.arange(width), "support/watched": np.empty(0, np.int64)}
