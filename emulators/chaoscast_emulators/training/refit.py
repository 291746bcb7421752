"""A network's last layer, refitted by least squares in float64. It gains a digit or more over Adam's."""

from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.training.examples import Examples
from chaoscast_emulators.training.least_squares import LeastSquares
from chaoscast_emulators.training.network import Layer, Network, stencils
from chaoscast_emulators.training.windows import batches

_ROWS_PER_TERM, _FEWEST_ROWS_PER_TERM, _WORK = 400, 10, 3e9
_RIDGES = np.logspace(-8, 1, 10)


def refitted(network: Network, examples: Examples, fitted: Integers, held_out: Integers) -> Network:
    """The penalty pulls towards the present read-out, and is chosen on `held_out`: a short record keeps Adam's."""
    weights, bias = network.readout
    present = np.vstack([weights.reshape(-1, len(bias)), bias])
    terms = len(present)
    size = examples.batch_size(terms + sum(len(layer.bias) for layer in network.hidden))

    def design_and_misses(rows: Integers) -> tuple[Floats, Floats]:
        inputs, targets = examples.batch(rows)
        design = np.ones((len(rows) * examples.sites, terms))
        design[:, :-1] = stencils(network.activations(inputs)[-1], len(weights))
        return design, targets.reshape(len(design), -1) - design @ present

    problem = LeastSquares(terms, len(bias))
    for rows in batches(_enough(fitted, examples, terms), size):
        problem.add(*design_and_misses(rows))
    changes = [problem.solve(ridge) for ridge in _RIDGES]
    errors = np.zeros(len(_RIDGES))
    for rows in batches(held_out, size):
        design, misses = design_and_misses(rows)
        errors += [(((design @ change - misses) / examples.target_scale) ** 2).sum() for change in changes]
    solved = present + changes[np.argmin(errors)]
    return replace(network, readout=Layer(solved[:-1].reshape(weights.shape), solved[-1]))


def _enough(rows: Integers, examples: Examples, terms: int) -> Integers:
    """As many windows as pay for their time. With input noise, a window is worth taking more than once."""
    wanted = int(np.clip(_WORK / terms**2, _FEWEST_ROWS_PER_TERM * terms, _ROWS_PER_TERM * terms)) // examples.sites + 1
    if wanted > len(rows) and not examples.recipe.noise:
        return rows
    return np.asarray(examples.rng.choice(rows, wanted, replace=wanted > len(rows)))
