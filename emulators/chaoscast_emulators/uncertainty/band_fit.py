"""Conformal calibration: the spread is learnt from hindcasts, and scaled until it holds their errors often enough."""

from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.data.correlation import effective_count
from chaoscast_emulators.metrics.autocorrelation import small_sample_margin
from chaoscast_emulators.metrics.quantiles import quantiles_of
from chaoscast_emulators.uncertainty.bands import COVERAGE, LEVELS, PLAIN_RISK, Bands
from chaoscast_emulators.uncertainty.hindcast_errors import LEADS, HindcastErrors
from chaoscast_emulators.uncertainty.predictors import PREDICTORS, TINY, TWINS, Norms, Runs, neighbours, regression

_STILL_VALID = 0.8
_NEAR = 2  # leads on either side whose scores count too
_DRIFT = 0.75  # the least power of the lead for data that drift: between a random walk's and a trend's
_STEEPER = (1, 1.15, 1.3, 1.5)  # large errors follow the twins more closely than the typical ones of the regression
_PRIOR = 0.003  # a mean square pull that is too slight to show whether a band should fade
_SLIGHT = 0.1  # in the logarithm: a predictor that changes the spread by less is not worth its time
_CHAOS = 20  # times, by which twins must grow
_LASTING = 10  # the ratio of the leads over which an effect must be seen
_STEADY = 0.1  # a spread that grows with a lower power of the lead has stopped growing


def fit_bands(
    sample: HindcastErrors, norms: Norms, context: int, rare: float, pooled: bool, drifting: bool, later: float | None
) -> Bands:
    """If the sample has not kept all columns, each column's errors are taken relative to their own size.

    `later` is the power of the lead by which errors were seen to grow beyond the sample's, if they were followed.
    """
    leads, kept, kicks, (runs, errors) = sample.leads, sample.kept, sample.kicks, sample.at_leads()
    own = norms.of_columns(kept)
    wide = not pooled and len(kept) < len(norms.low)
    units = _relative_sizes(sample.squares, leads) if wide else np.zeros((len(leads), 1))
    errors, pooled = errors / np.exp(units[:, kept] if wide else units), pooled or wide
    slopes, centres, terms = _effects(runs, errors, own, leads, pooled)
    unexplained = np.abs(errors) / np.exp(terms.sum(axis=0))
    typical = np.column_stack([isotonic_regression(each).x for each in _log_quantile(unexplained, pooled).T])
    scores = unexplained / np.exp(typical)
    unknown = [
        np.maximum(_log_quantile(scores * np.exp(term), True) - _log_quantile(scores, True), 0) for term in terms
    ]
    rest = terms[TWINS + 1 :].sum(axis=0)
    limits = np.array([np.quantile(rest, 0.01), rest.max() + 1])
    growth_rate, even_odds = _chaos(sample, own)
    measured = Bands(
        context=context,
        rare_error=rare,
        kicks=kicks,
        growth_rate=growth_rate,
        even_odds=even_odds,
        leads=leads,
        log_spread=np.asarray(typical + units),
        slopes=slopes,
        centres=centres,
        unknown=np.array(unknown),
        limits=limits,
        fades=False,
        multiples=np.empty(0),
        risk=PLAIN_RISK,
    )
    bands = _extended(measured, drifting, later)
    spread = (replace(bands, log_spread=bands.log_spread[:, kept]) if wide else bands).spread(sample.runs, own)
    at_leads = runs.states, spread[:, leads - 1], sample.errors[:, leads - 1], own
    fades = len(kicks) > 0 and not drifting and _fades(*at_leads, prior=bands.growth_rate > 0)
    bands = replace(bands, fades=fades, risk=_risk(bands.risks(spread, sample.runs.twins, own.tolerance), sample))
    multiples = _multiples(bands, *at_leads, sites=len(kept) if pooled else 1)
    return replace(bands, multiples=np.pad(multiples, ((0, 2), (0, 0)), "edge"))


def _effects(runs: Runs, errors: Floats, norms: Norms, leads: Integers, pooled: bool) -> tuple[Floats, Floats, Floats]:
    """The slopes, the centres, and what each predictor adds to the logarithm of each error's spread."""
    slopes, centres = regression(runs, errors, norms, leads, pooled)
    terms = np.zeros((len(PREDICTORS), *errors.shape))
    for index in PREDICTORS:
        if (values := runs.predictor(index, norms)) is not None:
            terms[index] = np.where(np.isnan(errors), 0, slopes[index] * (values - centres[index]))
    gains = (np.abs(terms).mean(axis=(1, 3)).max(axis=1) >= _SLIGHT).astype(float)
    rest = np.tensordot(gains[TWINS + 1 :], terms[TWINS + 1 :], axes=1)
    gains[TWINS] = min(_STEEPER, key=lambda gain: _pinball(errors, rest + gain * terms[TWINS], pooled))
    return gains[:, None, None] * slopes, centres, gains[:, None, None, None] * terms


def _chaos(sample: HindcastErrors, norms: Norms) -> tuple[float, float]:
    """The twins' growth rate, which is 0 unless they grow many times and without slowing; and the even odds."""
    if sample.runs.twins is None:
        return 0.0, 1.0
    apart = np.maximum.accumulate(np.sqrt(((sample.runs.twins / norms.tolerance) ** 2).mean(axis=2)), axis=1) + TINY
    logs = np.log(np.median(apart, axis=0))
    logs = logs[logs < 1]
    if len(logs) < 2 or logs[-1] - logs[0] < np.log(_CHAOS) or logs[-1] - logs[(len(logs) - 1) // 2] < 1:
        return 0.0, 1.0
    # Until either saturates, twins and errors keep their ratio.
    errors = np.fmax.accumulate(sample.lost, axis=1)
    last = np.maximum(np.minimum(sample.valid_steps + 1, np.isfinite(sample.lost).sum(axis=1)) - 1, 0)
    ratios = np.take_along_axis(apart / np.clip(errors, TINY, 1), last[:, None], axis=1)
    return float(logs[-1] - logs[0]) / (len(logs) - 1), float(np.median(ratios))


def _pinball(errors: Floats, log_spread: Floats, pooled: bool) -> float:
    """The loss of a spread as the errors' 90 % quantile, once it is scaled at each lead."""
    sizes = np.abs(errors) / np.exp(log_spread)
    gaps = np.log(sizes + TINY) - _log_quantile(sizes, pooled)
    return float(np.nanmean(gaps * (COVERAGE - (gaps < 0))))


def _relative_sizes(squares: Floats, leads: Integers) -> Floats:
    """(lead, column): the log of each column's RMS error over that of all, which changes slowly with the lead."""
    weights = neighbours(leads, 0.7)
    shares = weights @ (squares / (squares.mean(axis=1, keepdims=True) + TINY**2)) / weights.sum(axis=1, keepdims=True)
    return np.asarray(np.log(shares + TINY) / 2)


def _log_quantile(sizes: Floats, pooled: bool) -> Floats:
    """(lead, variable or 1)"""
    samples = sizes.transpose(0, 2, 1).reshape(-1, sizes.shape[1], 1) if pooled else sizes
    return np.asarray(np.log(quantiles_of(samples, (COVERAGE,))[0] + TINY))


def _extended(bands: Bands, drifting: bool, seen: float | None) -> Bands:
    """Past the last measured lead a spread follows its twins, and keeps the power of the lead that they leave."""
    leads, (last, slope, centre) = bands.leads, (bands.log_spread[-1], bands.slopes[TWINS], bands.centres[TWINS])
    earlier = max(int(np.searchsorted(leads, leads[-1] / 3, side="right")) - 1, 0)
    rise = last - bands.log_spread[earlier] - np.maximum(centre[-1] - centre[earlier], 0)
    power = np.median(rise) / np.log(leads[-1] / leads[earlier]) if len(leads) > 1 else 1
    powers = np.full(2, max(power, _DRIFT) if drifting else power)
    if seen is not None and not len(bands.kicks):
        # Fitted rows may flatter a model, so the growth goes on to twice the lead, and then up to a random walk's.
        powers = np.maximum(seen, np.minimum(powers, [1, 0.5]))
    powers, later = np.where(powers > _STEADY, np.minimum(powers, 1), 0), np.array([2 * leads[-1], LEADS[-1]])
    logs = last + np.cumsum(powers * np.diff(np.log([leads[-1], *later])))[:, None]
    slopes, centres, unknown = (
        np.pad(table, ((0, 0), (0, 2), (0, 0)), "edge") for table in (bands.slopes, bands.centres, bands.unknown)
    )
    # The last leads rest on the fewest independent forecasts, so an effect lasts only if earlier ones show it too.
    slopes[:, len(slope) :] = np.median(bands.slopes[:, leads >= leads[-1] / _LASTING], axis=1, keepdims=True)
    slopes[TWINS, len(slope) :] = len(bands.kicks) > 0
    leads, logs = np.append(leads, later), np.vstack([bands.log_spread, logs])
    return replace(bands, leads=leads, log_spread=logs, slopes=slopes, centres=centres, unknown=unknown)


def _fades(states: Floats, spread: Floats, errors: Floats, norms: Norms, prior: bool) -> bool:
    """Whether the truth lies nearer the climate than a lost forecast does. `prior` decides if none was lost."""
    pull = np.minimum((spread / norms.half) ** 2 / 2, 1) * (norms.middle - states).clip(-10, 10)
    return bool((np.nanmean(pull * errors) + _PRIOR * prior) / (np.nanmean(pull**2 + 0 * errors) + _PRIOR) > 0.5)


def _multiples(bands: Bands, states: Floats, spread: Floats, errors: Floats, norms: Norms, sites: int) -> Floats:
    """(lead, level). Neighbouring forecasts share their luck, so few independent ones earn Student's margin."""
    centre, half = bands.interval(states, spread, norms)
    gaps = states + errors - centre
    signed = gaps / (half + TINY)
    scores, rows = np.where(gaps * errors < 0, 0, np.abs(signed)), []  # a band reaches back to its forecast
    for at in range(scores.shape[1]):
        series = signed[np.isfinite(signed[:, at, 0]), at].clip(-2, 2)
        count = min(effective_count(series, mean=0), effective_count(np.abs(series))) * np.sqrt(sites)
        found = np.nanquantile(scores[:, max(at - _NEAR, 0) : at + _NEAR + 1], LEVELS, method="weibull")
        rows.append(found * small_sample_margin(count, LEVELS))
    return np.asarray(np.maximum(rows, LEVELS / 10))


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
