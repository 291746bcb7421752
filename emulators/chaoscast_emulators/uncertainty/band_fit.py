"""Conformal calibration: the spread is learnt from hindcasts, and scaled until it holds their errors often enough."""

from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.correlation import effective_count
from chaoscast_emulators.metrics.autocorrelation import small_sample_margin
from chaoscast_emulators.uncertainty.bands import COVERAGE, LEVELS, PLAIN_RISK, Bands, risks
from chaoscast_emulators.uncertainty.hindcast_errors import LEADS, HindcastErrors
from chaoscast_emulators.uncertainty.predictors import PREDICTORS, TINY, TWINS, Norms, neighbours, regression

_STILL_VALID = 0.8
_NEAR = 2  # leads on either side whose scores count too
_DRIFT = 0.75  # the least power of the lead for data that drift: between a random walk's and a trend's
_STEADY = 0.1  # a spread that grows with a lower power of the lead has stopped growing


def fit_bands(sample: HindcastErrors, norms: Norms, context: int, rare: float, pooled: bool, drifting: bool) -> Bands:
    """If the sample has not kept all columns, each column's errors are taken relative to their own size."""
    leads, kept, kicks, (runs, errors) = sample.leads, sample.kept, sample.kicks, sample.at_leads()
    own = norms.of_columns(kept)
    wide = not pooled and len(kept) < len(norms.low)
    units = _relative_sizes(sample.squares, leads) if wide else np.zeros((len(leads), 1))
    errors, pooled = errors / np.exp(units[:, kept] if wide else units), pooled or wide
    slopes, centres = regression(runs, errors, own, leads, pooled)
    values = (runs.predictor(index, own) for index in PREDICTORS)
    terms = np.array(
        [
            np.nan_to_num(0 * errors + (0 if each is None else slope * (each - centre)))
            for each, slope, centre in zip(values, slopes, centres, strict=True)
        ]
    )
    unexplained = np.abs(errors) / np.exp(terms.sum(axis=0))
    typical = np.column_stack([isotonic_regression(each).x for each in _log_quantile(unexplained, pooled).T])
    scores = unexplained / np.exp(typical)
    unknown = [
        np.maximum(_log_quantile(scores * np.exp(term), True) - _log_quantile(scores, True), 0) for term in terms
    ]
    rest = terms[TWINS + 1 :].sum(axis=0)
    limits = np.array([np.quantile(rest, 0.01), rest.max() + 1])
    tables = leads, typical + units, slopes, centres, np.array(unknown)
    bands = _extended(Bands(context, rare, kicks, *tables, limits, False, np.empty(0), PLAIN_RISK), drifting)
    spread = (replace(bands, log_spread=bands.log_spread[:, kept]) if wide else bands).spread(sample.runs, own)
    at_leads = runs.states, spread[:, leads - 1], sample.errors[:, leads - 1], own
    fades = not drifting and _fades(*at_leads, prior=len(kicks) > 0)
    bands = replace(bands, fades=fades, risk=_risk(risks(spread, own.tolerance), sample))
    multiples = _multiples(bands, *at_leads, sites=len(kept) if pooled else 1)
    return replace(bands, multiples=np.pad(multiples, ((0, 2), (0, 0)), "edge"))


def _relative_sizes(squares: Floats, leads: Integers) -> Floats:
    """(lead, column): the log of each column's RMS error over that of all, which changes slowly with the lead."""
    weights = neighbours(leads, 0.7)
    shares = weights @ (squares / (squares.mean(axis=1, keepdims=True) + TINY**2)) / weights.sum(axis=1, keepdims=True)
    return np.asarray(np.log(shares + TINY) / 2)


def _log_quantile(sizes: Floats, pooled: bool) -> Floats:
    """(lead, variable or 1)"""
    found = np.nanquantile(sizes, COVERAGE, axis=(0, 2) if pooled else 0, keepdims=True)[0]
    return np.asarray(np.log(found + TINY))


def _extended(bands: Bands, drifting: bool) -> Bands:
    """Past the last measured lead a spread follows its twins, and keeps the power of the lead that they leave."""
    leads, (last, slope, centre) = bands.leads, (bands.log_spread[-1], bands.slopes[TWINS], bands.centres[TWINS])
    earlier = max(int(np.searchsorted(leads, leads[-1] / 3, side="right")) - 1, 0)
    rise = last - bands.log_spread[earlier] - np.maximum(centre[-1] - centre[earlier], 0)
    power = np.median(rise) / np.log(leads[-1] / leads[earlier]) if len(leads) > 1 else 1
    power = max(power, _DRIFT) if drifting else power
    later = np.array([2 * leads[-1], LEADS[-1]])
    logs = last + (min(power, 1) if power > _STEADY else 0) * np.log(later / leads[-1])[:, None]
    slopes, centres, unknown = (
        np.pad(table, ((0, 0), (0, 2), (0, 0)), "edge") for table in (bands.slopes, bands.centres, bands.unknown)
    )
    slopes[TWINS, len(slope) :] = len(bands.kicks) > 0
    tables = {"slopes": slopes, "centres": centres, "unknown": unknown}
    return replace(bands, leads=np.append(leads, later), log_spread=np.vstack([bands.log_spread, logs]), **tables)


def _fades(states: Floats, spread: Floats, errors: Floats, norms: Norms, prior: bool) -> bool:
    """Whether the truth lies nearer the climate than a lost forecast does. `prior` decides if none was lost."""
    pull = np.minimum((spread / norms.half) ** 2 / 2, 1) * (norms.middle - states).clip(-10, 10)
    return bool((np.nansum(pull * errors) + prior) / (np.nansum(pull**2 + 0 * errors) + 1) > 0.5)


def _multiples(bands: Bands, states: Floats, spread: Floats, errors: Floats, norms: Norms, sites: int) -> Floats:
    """(lead, level). Neighbouring forecasts share their luck, so few independent ones earn Student's margin."""
    centre, half = bands.interval(states, spread, norms)
    gaps = states + errors - centre
    signed = gaps / (half + TINY)
    scores, rows = np.where(gaps * errors < 0, 0, np.abs(signed)), []  # a band reaches back to its forecast
    for at in range(scores.shape[1]):
        series = signed[np.isfinite(signed[:, at, 0]), at].clip(-2, 2)
        count = min(effective_count(series), effective_count(np.abs(series) - np.abs(series).mean())) * np.sqrt(sites)
        found = np.nanquantile(scores[:, max(at - _NEAR, 0) : at + _NEAR + 1], LEVELS, method="weibull")
        rows.append(found * small_sample_margin(count, LEVELS))
    return np.maximum(rows, LEVELS / 10)


def _risk(curves: Floats, sample: HindcastErrors) -> float:
    """By Kaplan and Meier's estimate, since the data end before many forecasts are lost."""
    followed = np.isfinite(sample.rms).sum(axis=1)
    reached = curves[np.arange(len(curves)), np.minimum(sample.valid_steps, followed - 1)]
    order = np.argsort(reached, kind="stable")
    survival = np.cumprod(1 - (sample.valid_steps < followed)[order] / np.arange(len(order), 0, -1))
    crossed, finite = reached[order][survival < _STILL_VALID], reached[np.isfinite(reached)]
    if len(crossed) and np.isfinite(crossed[0]):
        return float(crossed[0]) * (1 - 1e-9)  # forecasts that are all alike must not pass it by rounding
    return max(PLAIN_RISK, float(np.median(finite)) if len(finite) else 0)
