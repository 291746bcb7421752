"""A partial differential equation, as a weighted sum of spatial derivatives of monomials."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, product
from typing import TYPE_CHECKING

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.domains.lattice import Lattice
from chaoscast_emulators.kernels.stepper import NO_NOISE
from chaoscast_emulators.terms.derivatives import Complexes, Derivatives
from chaoscast_emulators.terms.monomials import Monomials, Term

if TYPE_CHECKING:
    from chaoscast_emulators.kernels.exponential import Box, Sources

_CALL_COST, _POINT_COST = 25_000, 30

PdeTerm = tuple[Term, tuple[int, ...]]
"""A monomial, and the order of its derivative along each axis.

Its inputs are the variables, then each variable's slope along each axis, and then the forcings.
"""


def candidate_terms(lattice: Lattice, forcings: int, degree: int, order: int, product_order: int) -> Iterator[PdeTerm]:
    """Derivatives of the variables up to `order`, and of their products up to `product_order`; a slope times a variable
    or a slope; and each of these times a forcing. An odd derivative has no value at a closed edge, so it is a slope."""
    count, axes = len(lattice.variables), len(lattice.axes)
    slopes, level = range(count, count * (1 + axes)), (0,) * axes
    terms: list[PdeTerm] = []
    for monomial in Monomials.up_to(degree, range(count)).terms:
        most = (0, order, product_order)[min(len(monomial), 2)]
        each_axis = [range(0, most + 1, 1 if wraps else 2) for wraps in lattice.periodic]
        terms += [(monomial, orders) for orders in product(*each_axis) if sum(orders) <= most]
    for slope in slopes:
        variable, axis = divmod(slope - count, axes)
        closed = not lattice.periodic[axis]
        terms += [((slope,), level)] * closed
        terms += [((other, slope), level) for other in range(count * (degree > 1)) if closed or other != variable]
    terms += [(pair, level) for pair in combinations_with_replacement(slopes, 2) if degree > 1]
    for extra in [(), *((slopes.stop + forcing,) for forcing in range(forcings))]:
        yield from ((monomial + extra, orders) for monomial, orders in terms)


@dataclass(frozen=True, eq=False)
class Pde:
    """Its states and forcings are in standard units, but measured from the zero of its monomials."""

    derivatives: Derivatives
    forcings: int
    terms: list[PdeTerm]
    outputs: Integers
    """The variable to whose rate each term adds."""
    coefficients: Floats
    substeps: int

    def advance(self, carry: Floats, forcing: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
        """As `Stepper.advance`."""
        from chaoscast_emulators.kernels.exponential import run_exponential

        carry, states = carry.copy(), np.empty((*forcing.shape[:2], carry.shape[1]))
        noise = NO_NOISE if noise is None else np.ascontiguousarray(noise)
        run_exponential(self._box, *self._parts, self.substeps, carry, np.ascontiguousarray(forcing), noise, states)
        return carry, states

    @property
    def growth_rates(self) -> Floats:
        """Of each mode, by the linear terms alone."""
        return np.asarray(np.linalg.eigvals(self._parts[1][0].transpose(2, 0, 1)).real.max(axis=1))

    @property
    def step_cost(self) -> int:
        """About how many multiplications' time a step takes. A transform has a fixed cost too."""
        (read, _, parents, _, _, written, _), _ = self._parts
        points = self.derivatives.cell_of.size
        return int(
            4 * self.substeps * (_CALL_COST + points * (_POINT_COST * (len(read) + len(written)) + len(parents)))
        )

    @cached_property
    def _box(self) -> "Box":
        from chaoscast_emulators.kernels.exponential import box_of

        return box_of(self.derivatives.cell_of, self.derivatives.point_of)

    @cached_property
    def _parts(self) -> tuple["Sources", Complexes]:
        """The nonlinear terms and the linear ones, as the kernel takes them."""
        lattice, symbol = self.derivatives.lattice, self.derivatives.symbol
        count, level = len(lattice.variables), (0,) * len(lattice.axes)
        fields = count * (1 + len(level))
        linear = np.zeros((1 + self.forcings, count, count, len(symbol(level))), dtype=np.complex128)
        others = []
        for (monomial, orders), output, value in zip(self.terms, self.outputs.tolist(), self.coefficients, strict=True):
            first, *rest = monomial or (fields,)
            if first < count and len(rest) <= 1 and all(each >= fields for each in rest):
                linear[1 + rest[0] - fields if rest else 0, output, first] += value * symbol(orders)
            else:
                others.append(((output, orders), monomial, value))
        # Only the fields that some term reads are transformed. A transform needs at least one.
        read = sorted({each for _, monomial, _ in others for each in monomial if each < fields}) or [0]
        position = {each: at for at, each in enumerate([*read, *range(fields, fields + self.forcings)])}
        renamed = [tuple(position[each] for each in monomial) for _, monomial, _ in others]
        monomials, sources = Monomials.dividing(renamed), sorted({source for source, _, _ in others}) or [(0, level)]
        weights = np.zeros((len(sources), len(monomials)))
        for (source, _, value), monomial in zip(others, renamed, strict=True):
            weights[sources.index(source), monomials.terms.index(monomial)] += value
        variables, inward = zip(*(field_of(each, lattice) for each in read), strict=True)
        written, outward = zip(*sources, strict=True)
        inputs = np.array(variables), np.array(list(map(symbol, inward)))
        outputs = np.array(written), np.array(list(map(symbol, outward)))
        return (*inputs, monomials.parents, monomials.factors, weights, *outputs), linear


def field_of(position: int, lattice: Lattice) -> tuple[int, tuple[int, ...]]:
    """The variable of a monomial's input that is no forcing, and the orders of its derivative."""
    count, axes = len(lattice.variables), len(lattice.axes)
    variable, axis = (position, None) if position < count else divmod(position - count, axes)
    return variable, tuple(int(each == axis) for each in range(axes))
