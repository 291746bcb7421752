"""What a sparse regression needs of many candidate terms at once."""

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import kernel
from chaoscast_emulators.kernels.terms import TABLE, Table, differentiate, evaluate, linearise, weigh, workspace

_DEPENDENT = 1e-14  # a squared length that is rounding
_LINEAR = 0.5


@kernel(f"void({TABLE}, f8[:, ::1], f8[:, ::1], f8[:, :, ::1])")
def tabulate(table: Table, inputs: Floats, values: Floats, derivatives: Floats) -> None:
    """Writes `values` (term, row) and `derivatives` (output, input + constant, row), from `inputs` (row, input).

    The table must have gradients by every input. `derivatives` may have no outputs.
    """
    work = workspace(table)
    registers, terms, adjoints = work[0], work[1], work[5]
    for row in range(len(inputs)):
        for i in range(inputs.shape[1]):
            registers[i] = inputs[row, i]
        evaluate(table, work)
        for term in range(len(values)):
            values[term, row] = terms[term]
        if len(derivatives):
            linearise(table, work)
        for output in range(len(derivatives)):
            differentiate(table, work, output, inputs.shape[1])
            for i in range(derivatives.shape[1]):
                derivatives[output, i, row] = adjoints[i]


@kernel("void(f8[:, ::1], i8[::1])")
def orthonormalise(columns: Floats, bounds: Integers) -> None:
    """In place, within each group of rows of `columns`. One that adds nothing to its group becomes zero."""
    for group in range(len(bounds) - 1):
        for own in range(bounds[group], bounds[group + 1]):
            before = weigh(columns, own, columns[own])
            for _ in range(2):
                for earlier in range(bounds[group], own):
                    overlap = weigh(columns, earlier, columns[own])
                    for k in range(columns.shape[1]):
                        columns[own, k] -= overlap * columns[earlier, k]
            squares = weigh(columns, own, columns[own])
            scale = squares**-0.5 if squares > _DEPENDENT**2 * before else 0.0
            for k in range(columns.shape[1]):
                columns[own, k] *= scale


@kernel("void(f8[:, ::1], i8, i8, i8[::1], f8[::1])")
def explained(products: Floats, first: int, last: int, bounds: Integers, gains: Floats) -> None:
    """How far each group of orthonormal columns would lower the squared residual of a fit.

    Group `g` is the rows of `products` from `bounds[g]` up to `bounds[g + 1]`. Those hold, from `first` up to `last`,
    a column's products with an orthonormal basis of the fit, and at `last` its product with the residual.

    A group is a term and its derivatives. These count only while they change it little enough to be linear.
    """
    most = np.diff(bounds).max()
    root, solved = np.empty((most, most)), np.empty(most)
    for group in range(len(gains)):
        start, gains[group] = bounds[group], 0.0
        for i in range(bounds[group + 1] - start):  # Cholesky, of what the basis leaves of the columns
            solved[i] = products[start + i, last]
            for j in range(i + 1):
                entry = 1.0 if i == j else 0.0
                for k in range(first, last):
                    entry -= products[start + i, k] * products[start + j, k]
                for k in range(j):
                    entry -= root[i, k] * root[j, k]
                if j < i:
                    root[i, j] = entry / root[j, j]
                    solved[i] -= root[i, j] * solved[j]
                else:
                    root[i, i] = np.sqrt(entry) if entry > _DEPENDENT else np.inf
            solved[i] /= root[i, i]
            gains[group] += solved[i] ** 2
        count, alone, change = bounds[group + 1] - start, solved[0] ** 2, 0.0
        for i in range(count - 1, -1, -1):
            for j in range(i + 1, count):
                solved[i] -= root[j, i] * solved[j]
            solved[i] /= root[i, i]
            change += solved[i] ** 2 * (i > 0)
        if change > _LINEAR**2 * solved[0] ** 2:
            gains[group] = alone
