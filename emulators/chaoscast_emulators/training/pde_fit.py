"""Finding a partial differential equation: sparse regression in Fourier modes, and a fit through the integrator."""

import math
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from chaoscast_emulators.assimilation.noise import noise_level
from chaoscast_emulators.assimilation.nudging import MEMORY, Nudging
from chaoscast_emulators.base import Flags, Floats, Integers, Law
from chaoscast_emulators.domains.lattice import Lattice
from chaoscast_emulators.terms.derivatives import Derivatives
from chaoscast_emulators.terms.pde import Pde, PdeTerm, field_of
from chaoscast_emulators.training.fitting import Fitting
from chaoscast_emulators.training.pruning import covariance_root, eliminate
from chaoscast_emulators.training.task import Task
from chaoscast_emulators.training.weak_form import WeakForm

_MOST_SUBSTEPS = 32
_SAMPLE_VALUES, _DESIGN_VALUES = 250_000, 3_000_000
_STRETCH = 33
_ABOVE_NOISE = 30.0  # the power of a mode that the regression uses, over the noise's
_LAWLESS = 0.25  # the share of the motion that an equation may leave unexplained, and still be worth refining
_NEUTRAL = 0.01  # a growth in one step that nonlinear terms may well undo
_MOST_TERMS = 60
_PASS_WORK = 4e9  # multiplications for the derivatives by all the coefficients
_VALUES = 8000, 150_000  # in the refit of clean rows, and of noisy ones
_GAINS, _FIRST_GAIN = (1.0, 0.5, 0.25, 0.12, 0.06, 0.03), 0.06
_TRUSTING = 0.2  # a gain so low shows that the model has next to no error of its own
_EXACT = 1e-4  # of a step: no better than this do the integrators of two programs agree
_STEPS = 6


class PdeFit(NamedTuple):
    pde: Pde
    gain: float
    standard_errors: Floats
    law: Law


def fit_pde(task: Task, lattice: Lattice, terms: list[PdeTerm], substeps: int | None) -> PdeFit:
    """The task's data are measured from the zero of the monomials."""
    data, fitting = task.data, Fitting(task, substeps)
    by_variable = noise_level(data).reshape(len(lattice.variables), -1)
    noise = np.median(by_variable, axis=1)
    sample = fitting.stretches(max(_SAMPLE_VALUES // data.width, _STRETCH), _STRETCH)
    stride = int(np.clip(0.5 / fitting.speed, 2, 8))
    weak = WeakForm(sample, np.repeat(noise, lattice.cells), stride, field=True)
    mirrors = (False,) if all(lattice.periodic) else (False, True)
    schemes = [Derivatives(lattice, finite, mirror) for finite in (False, True) for mirror in mirrors]
    _, unexplained, pde = min((_regress(weak, each, terms, noise, fitting.rng) for each in schemes), key=itemgetter(0))
    task.progress(0.3)
    pde = replace(pde, substeps=substeps or 1)
    while (
        not substeps and pde.substeps < _MOST_SUBSTEPS // 2 and _integration_error(pde, fitting) > 0.003 * fitting.speed
    ):
        pde = replace(pde, substeps=2 * pde.substeps)
    if unexplained > _LAWLESS or len(pde.terms) > _MOST_TERMS or not pde.terms:
        return PdeFit(pde, 1.0, np.zeros(len(pde.terms)), "none")
    return _refine(fitting, pde, float(np.sqrt(np.mean(noise**2))))


def _regress(
    weak: WeakForm, derivatives: Derivatives, terms: list[PdeTerm], noise: Floats, rng: np.random.Generator
) -> tuple[float, float, Pde]:
    """A score that is lower for a better scheme, the share of the motion that is unexplained, and the equation."""
    lattice, count = derivatives.lattice, len(noise)
    modes = derivatives.to_modes(weak.points[:, : weak.width].reshape(-1, count, lattice.cells))
    power = (np.abs(modes) ** 2).mean(axis=0)
    floor = np.maximum(_ABOVE_NOISE * noise**2 * derivatives.cell_of.size, 1e-12 * power.max(axis=1))
    kept = np.flatnonzero((power > floor[:, None]).any(axis=0) | (np.arange(power.shape[1]) < 2))
    fields = [field_of(at, lattice) for at in range(count * (1 + len(lattice.axes)))]
    inputs = [derivatives.to_cells(modes[:, variable] * derivatives.symbol(orders)) for variable, orders in fields]
    inputs += list(weak.points[:, weak.width :].T[:, :, None])
    # A random choice of (hat, mode), where there are more than the regression can use.
    pairs = len(weak) * len(kept)
    hats, chosen = np.divmod(
        rng.permutation(pairs)[: max(_DESIGN_VALUES // len(terms) // 2, 2 * len(terms))], len(kept)
    )
    chosen, sums = kept[chosen], {}
    for monomial in dict.fromkeys(monomial for monomial, _ in terms):
        values = math.prod((inputs[at] for at in monomial), start=np.ones_like(inputs[0]))
        sums[monomial] = derivatives.to_modes(weak.integrals @ values)[hats, chosen]
    changes = derivatives.to_modes(weak.sums.reshape(-1, count, lattice.cells))[hats, :, chosen]
    table = np.column_stack(
        [*(sums[monomial] * derivatives.symbol(orders)[chosen] for monomial, orders in terms), changes]
    )
    factor = np.asarray(np.linalg.qr(np.vstack([table.real, table.imag]), mode="r"))
    design, targets = factor[:, : len(terms)], factor[:, len(terms) :]
    complexities = np.array([2 * len(monomial) + sum(orders) for monomial, orders in terms])
    found, orders = [], np.array([sum(orders) for _, orders in terms])
    for most in sorted({orders.max(), min(orders.max(), 2)}):  # high derivatives are the likeliest to fit noise
        coefficients = np.array([_sparse(design * (orders <= most), target, complexities) for target in targets.T])
        unexplained = np.linalg.norm(targets - design @ coefficients.T) / (np.linalg.norm(targets) or 1.0)
        outputs, used = np.nonzero(coefficients)
        forcings, own = len(inputs) - len(fields), [terms[at] for at in used]
        pde = Pde(derivatives, forcings, own, outputs, coefficients[outputs, used], 1)
        # Modes that the data hardly hold must not grow, or the equation is ill-posed.
        price = 0.05 * (len(used) + derivatives.finite) + (np.delete(pde.growth_rates, kept) > _NEUTRAL).any()
        found.append((math.log(unexplained + 1e-12) + price, float(unexplained), pde))
    return min(found, key=itemgetter(0))


def _sparse(design: Floats, target: Floats, complexities: Integers) -> Floats:
    """Least squares on the terms that matter. Cells and rows are too alike for a test of significance.

    A term stays if its loss would add a twentieth to the squared residual. A tiny one must do far more, since such
    terms mostly make up for the quadrature.
    """
    sizes, total = np.linalg.norm(design, axis=0), float(target @ target)
    usable, coefficients = sizes > 1e-12 * sizes.max(), np.zeros(len(sizes))
    if not (total and usable.any()):
        return coefficients
    scaled = design[:, usable] / sizes[usable]
    left, singular, right = np.linalg.svd(scaled, full_matrices=False)
    root = right.T / np.hypot(singular, 1e-9)  # terms that are sums of others must not make it singular
    values = root @ (target @ left * (singular > 1e-9))
    squares = float(np.sum((target - scaled @ values) ** 2))
    threshold = max(0.05 * squares, min(10 * squares, 1e-4 * total), 1e-10 * total)
    usable[usable] = eliminate(values, root, complexities[usable], threshold)[0]
    coefficients[usable] = np.linalg.lstsq(design[:, usable] / sizes[usable], target)[0] / sizes[usable]
    return coefficients


def _integration_error(pde: Pde, fitting: Fitting) -> float:
    states, forcing = (each[:8] for each in fitting.probes)
    with np.errstate(all="ignore"):
        coarse, fine = (
            each.advance(states, forcing[:, None])[0] for each in (pde, replace(pde, substeps=2 * pde.substeps))
        )
        return float(np.sqrt(np.mean(np.fmin(np.abs(coarse - fine), 1.0) ** 2)))


def _refine(fitting: Fitting, pde: Pde, noise: float) -> PdeFit:
    """Gauss-Newton on the innovations of the filter. Clean data are worth as many substeps as halve their residual."""
    noisy = noise > 0
    rows = _Rows.of(fitting, pde, MEMORY if noisy else 2)
    gain = _FIRST_GAIN if noisy else 1.0
    pde, residual, design = rows.descend(pde, gain, fitting.task)
    if noisy and (gain := min(_GAINS, key=lambda gain: np.linalg.norm(rows.innovations(pde, gain)))) != _FIRST_GAIN:
        pde, residual, design = rows.descend(pde, gain, fitting.task)
    while not fitting.substeps and pde.substeps < _MOST_SUBSTEPS and not fitting.task.overdue:
        if _integration_error(pde, fitting) < max((0.001 if noisy else 0.1) * float(residual.std()), 1e-10):
            break
        finer = rows.descend(replace(pde, substeps=2 * pde.substeps), gain, fitting.task, design)
        if not np.linalg.norm(finer[1]) < (1.01 if noisy else 0.5) * np.linalg.norm(residual):
            break
        pde, residual, design = finer
    if not noisy:
        kept = _sparse(design, residual + design @ pde.coefficients, np.zeros_like(pde.outputs)) != 0
        if kept.any() and not kept.all():
            return _refine(fitting, _subset(pde, kept), noise)
    precision = design.T @ design / max(float(np.mean(residual**2)), 1e-30)
    sound = np.isfinite(precision).all() and precision.diagonal().all()
    errors = np.linalg.norm(covariance_root(precision), axis=1) if sound else np.zeros(len(pde.terms))
    is_exact = gain < _TRUSTING if noisy else residual.std() < _EXACT * fitting.speed
    return PdeFit(pde, gain, errors, "exact" if is_exact else "approximate")


def _subset(pde: Pde, kept: Flags) -> Pde:
    terms = [term for term, keep in zip(pde.terms, kept, strict=True) if keep]
    return replace(pde, terms=terms, outputs=pde.outputs[kept], coefficients=pde.coefficients[kept])


class _Rows(NamedTuple):
    """Stretches of equal length, as (stretch, row, column)."""

    states: Floats
    forcing: Floats

    @classmethod
    def of(cls, fitting: Fitting, pde: Pde, longest: int) -> "_Rows":
        data = fitting.task.data
        affordable = min(_PASS_WORK / (pde.step_cost * len(pde.terms)), _VALUES[longest > 2] / data.width)
        steps = max(int(affordable), 2 + longest // 5)
        length = int(min(longest, 1 + steps, data.lengths.max()))
        starts = data.starts(1, length - 1)[:: length - 1]
        rows = fitting.rng.permutation(starts)[: -(-steps // (length - 1)), None] + np.arange(length)
        return cls(data.states[rows], data.forcing[rows])

    def innovations(self, pde: Pde, gain: float) -> Floats:
        with np.errstate(all="ignore"):
            return np.ravel(
                [innovation for _, innovation in Nudging(pde.advance, gain).track(self.states, self.forcing)]
            )

    def descend(self, pde: Pde, gain: float, task: Task, design: Floats | None = None) -> tuple[Pde, Floats, Floats]:
        """The derivatives are finite differences, and are kept while the steps that they give still help."""
        residual = self.innovations(pde, gain)
        if design is None:
            changes = np.diag(1e-6 * pde.coefficients)
            moved = (self.innovations(replace(pde, coefficients=pde.coefficients + each), gain) for each in changes)
            design = np.column_stack([residual - each for each in moved]) / changes.diagonal()
        sizes = np.linalg.norm(design, axis=0) + 1e-300
        inverse = np.linalg.pinv(design.T @ design / sizes / sizes[:, None], hermitian=True) / sizes / sizes[:, None]
        for _ in range(0 if task.overdue else _STEPS):
            trial = replace(pde, coefficients=pde.coefficients + inverse @ (residual @ design))
            after = self.innovations(trial, gain)
            if not (ratio := np.linalg.norm(after) / (np.linalg.norm(residual) + 1e-300)) < 1:
                break
            pde, residual = trial, after
            if ratio > 0.99:
                break
        return pde, residual, design
