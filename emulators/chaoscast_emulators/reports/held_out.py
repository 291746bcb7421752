"""A cnn in the cells that were held out of its training. Its weights are the same everywhere, so it can run there."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from chaoscast_emulators.base import Flags, Floats, InputError
from chaoscast_emulators.data.alignment.cells import cell_order
from chaoscast_emulators.data.schema import Schema
from chaoscast_emulators.domains.grid import Cells
from chaoscast_emulators.forecasting.emulator import Emulator
from chaoscast_emulators.transforms.scaling import Scaling

_BY_COLUMN = ("means", "cycle")  # the arrays of a cnn and of its seasons that have a value for each column
_PULL = 1e-6  # towards the variable's average, for cells that touch none that is known


def covering(emulator: Emulator, dataset: Schema) -> Emulator:
    """With those cells too, where the dataset has values in them. It then has no bands, as none were calibrated there.

    Their mean and seasonal cycle are interpolated from around them, so nothing of the held-out data enters.
    """
    model, spec = emulator.schema, emulator.spec
    if model.grid is None or spec.family != "cnn" or any(each.kind != "anomalies" for each in spec.transforms):
        return emulator
    held, added = {cells.name: cells for cells in dataset.domain.gridded}, dict[str, Flags]()
    for cells in model.domain.gridded:
        with suppress(KeyError, InputError):  # a dataset that does not fit is refused later, with the cause
            added[cells.name] = cells.left_out & held[cells.name].present.ravel()[cell_order(cells, held[cells.name])]
    if not any(flags.any() for flags in added.values()):
        return emulator
    schema = model.with_cells(added)
    pairs = list(zip(model.domain.gridded, schema.domain.gridded, strict=True))

    def filled(values: Floats) -> Floats:
        return np.concatenate([_interpolated(values[..., old.columns], old, new) for old, new in pairs], axis=-1)

    old = emulator.scaling
    std = np.concatenate([np.full(len(new.areas), old.state_std[own.columns.start]) for own, new in pairs])
    weights = {name: filled(each) if name.endswith(_BY_COLUMN) else each for name, each in emulator.weights.items()}
    scaling: Scaling = replace(old, state_mean=filled(old.state_mean), state_std=std)
    return replace(emulator, schema=schema, scaling=scaling, weights=weights, trust=None)


def _interpolated(values: Floats, old: Cells, new: Cells) -> Floats:
    """Each added cell gets the mean of its neighbours, which is the smoothest surface through the known ones."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    known, axes = old.present[new.present], np.eye(len(new.shape), dtype=np.int64)
    found = np.empty((*values.shape[:-1], len(known)))
    found[..., known] = values
    if known.all():
        return found
    neighbours = new.neighbours([*axes.tolist(), *(-axes).tolist()])
    cell, side = np.nonzero(neighbours >= 0)
    links = sparse.csr_array(
        (np.ones(len(cell)), (cell, neighbours[cell, side] - new.columns.start)), (len(known),) * 2
    )
    laplacian = (sparse.diags_array(links.sum(axis=1) + _PULL) - links).tocsr()[np.flatnonzero(~known)]
    table = values.reshape(-1, values.shape[-1]).T
    sums = _PULL * table.mean(axis=0) - laplacian[:, np.flatnonzero(known)] @ table
    found[..., ~known] = (
        splu(laplacian[:, np.flatnonzero(~known)].tocsc()).solve(sums).T.reshape(*values.shape[:-1], -1)
    )
    return found
