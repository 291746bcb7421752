"""The usual linear emulators of fields. Tables are (row, cell), weighted so that a row's length is its RMS."""

import warnings

import numpy as np

RANKS = 5, 10, 20, 40, 80


def lim(anomalies, rank):
    """A linear inverse model: the regression of the next coefficients of `rank` EOFs on the present ones."""
    eofs = np.linalg.svd(anomalies, full_matrices=False).Vh[:rank]
    series = anomalies @ eofs.T
    step = np.linalg.lstsq(series[:-1], series[1:])[0]
    return lambda present, lead: present @ eofs.T @ np.linalg.matrix_power(step, lead) @ eofs


def dmd(anomalies, rank):
    from pydmd import DMD

    with warnings.catch_warnings(action="ignore"):  # of the table's condition number
        fitted = DMD(svd_rank=rank).fit(anomalies.T)
    amplitudes = np.linalg.pinv(fitted.modes).T
    return lambda present, lead: ((present @ amplitudes * fitted.eigs**lead) @ fitted.modes.T).real


def errors(forecaster, anomalies, starts, leads):
    misses = (forecaster(anomalies[starts], lead) - anomalies[starts + lead] for lead in leads)
    return np.array([np.sqrt(np.mean(np.sum(miss**2, axis=1))) for miss in misses])


def tuned(peer, anomalies, leads):
    """With the rank that forecasts the last fifth best from the rest."""
    cut = len(anomalies) * 4 // 5
    starts = np.arange(cut, len(anomalies) - max(leads))
    rank = min(RANKS, key=lambda rank: np.log(errors(peer(anomalies[:cut], rank), anomalies, starts, leads)).mean())
    return peer(anomalies, rank)


def pattern_scaling(table, roots, forcing):
    """The area's mean is linear in the forcing, and each cell in that mean. `roots` are the columns' weights."""

    def with_constant(values):
        return np.column_stack([np.ones(len(values)), values])

    mean = table @ roots
    sensitivity = np.linalg.lstsq(with_constant(forcing), mean)[0]
    pattern = np.linalg.lstsq(with_constant(mean), table)[0]
    return lambda scenario: with_constant(with_constant(scenario) @ sensitivity) @ pattern
