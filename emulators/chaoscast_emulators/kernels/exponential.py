"""Partial differential equations in Fourier modes, by the exponential Runge-Kutta scheme of Cox and Matthews (2002).

The linear terms are integrated exactly, as a small matrix for each mode. Time is counted in samples.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from rocket_fft import c2r, r2c

from chaoscast_emulators.base import Floats, Integers
from chaoscast_emulators.kernels.compiler import borrowing, inlined, kernel
from chaoscast_emulators.kernels.lanes import WIDTH, keep_loops_plain, lane, load, padded, repeated, store

Complexes: TypeAlias = NDArray[np.complex128]
Box: TypeAlias = tuple[Integers, Integers, Integers, Integers, Floats, Floats]
"""The periodic box: its three sizes, the axes to transform, the cell at each of its points and each cell's point.
A small one has the transforms to modes and back as matrices, since a product then costs less than a call of the FFT."""
Sources: TypeAlias = tuple[Integers, Complexes, Integers, Integers, Floats, Integers, Complexes]
"""The nonlinear terms. Each input field is a variable times a symbol; the forcings follow. Then come the parents and
factors of monomials of those. Each source is a weighted sum of monomials, which adds to a variable times a symbol."""
Room: TypeAlias = tuple[Complexes, Floats, Floats, Floats, Complexes]
_BOX = "Tuple((i8[::1], i8[::1], i8[::1], i8[::1], f8[:, ::1], f8[:, ::1]))"
_ROOM = "Tuple((c16[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], c16[:, ::1]))"
_SOURCES = "Tuple((i8[::1], c16[:, ::1], i8[::1], i8[::1], f8[:, ::1], i8[::1], c16[:, ::1]))"
_TAYLOR = 12  # terms, for a matrix whose norm is below a half
_SMALL = 96  # points


@kernel("f8[:, ::1](f8[:, :])")
def _in_lanes(matrix: Floats) -> Floats:
    return padded(matrix)


def box_of(cell_of: Integers, point_of: Integers) -> Box:
    """`cell_of` has the box's shape."""
    shape, axes = cell_of.shape, range(1, 1 + cell_of.ndim)
    forward = backward = np.empty((0, 0))
    if cell_of.size <= _SMALL:
        modes = np.fft.rfftn(np.eye(cell_of.size).reshape(-1, *shape), shape, axes, "forward")
        forward = modes.reshape(cell_of.size, -1).view(np.float64)
        units = np.eye(forward.shape[1]).view(np.complex128).reshape(-1, *modes.shape[1:])
        backward = np.fft.irfftn(units, shape, axes, "forward").reshape(len(units), -1)
    sizes = np.array((1, 1, *shape)[-3:])
    return sizes, np.arange(4 - cell_of.ndim, 4), cell_of.ravel(), point_of, _in_lanes(forward), _in_lanes(backward)


@borrowing
def _product(left: Complexes, right: Complexes, product: Complexes) -> None:
    for i in range(len(left)):
        for j in range(len(left)):
            total = 0j
            for k in range(len(left)):
                total += left[i, k] * right[k, j]
            product[i, j] = total


@inlined
def _prepare(linear: Complexes, forcing: Floats, step: float, weights: Complexes) -> None:
    """`weights` (6, variable, variable, mode): the exponential and the source's weight over half a step, then the
    exponential and the stages' three weights over a whole one. The φ functions come by scaling and squaring."""
    _, size, _, modes = linear.shape
    z, phi, more = (
        np.empty((size, size), np.complex128),
        np.empty((4, size, size), np.complex128),
        np.empty((4, size, size), np.complex128),
    )
    for mode in range(modes):
        norm = 0.0
        for i, j in np.ndindex(size, size):
            z[i, j] = step * linear[0, i, j, mode]
            for k in range(len(forcing)):
                z[i, j] += step * forcing[k] * linear[1 + k, i, j, mode]
            norm += float(abs(z[i, j]))
        halvings = 1 + int(math.log2(1 + 2 * norm)) if norm < 1e30 else 1
        for i, j in np.ndindex(size, size):
            z[i, j], more[0, i, j] = z[i, j] * 0.5**halvings, 0.0
        for order in range(_TAYLOR, -1, -1):  # φₙ = 1/n! + z φₙ₊₁
            own, first = min(order, 3), 1 / math.gamma(order + 1)
            for i, j in np.ndindex(size, size):
                phi[own, i, j] = more[0, i, j] + first * (i == j)
            _product(z, phi[own], more[0])
        for _ in range(halvings):
            for order in range(4):
                _product(phi[0], phi[order], more[order])
            for i, j in np.ndindex(size, size):
                weights[0, i, j, mode], weights[1, i, j, mode] = phi[0, i, j], step / 2 * phi[1, i, j]
                phi[3, i, j] = (more[3, i, j] + phi[1, i, j] / 2 + phi[2, i, j] + phi[3, i, j]) / 8
                phi[2, i, j] = (more[2, i, j] + phi[1, i, j] + phi[2, i, j]) / 4
                phi[1, i, j], phi[0, i, j] = (more[1, i, j] + phi[1, i, j]) / 2, more[0, i, j]
        for i, j in np.ndindex(size, size):
            weights[2, i, j, mode] = phi[0, i, j]
            weights[3, i, j, mode] = step * (phi[1, i, j] - 3 * phi[2, i, j] + 4 * phi[3, i, j])
            weights[4, i, j, mode] = step * (2 * phi[2, i, j] - 4 * phi[3, i, j])
            weights[5, i, j, mode] = step * (4 * phi[3, i, j] - phi[2, i, j])


@borrowing
def _add(total: Complexes, matrices: Complexes, vectors: Complexes, factor: float, fresh: bool) -> None:
    for i in range(len(total)):
        for mode in range(total.shape[1] * fresh):
            total[i, mode] = 0.0
        for j in range(len(total)):
            for mode in range(total.shape[1]):
                total[i, mode] += factor * (matrices[i, j, mode] * vectors[j, mode])


@borrowing
def _multiply(rows: Floats, matrix: Floats, products: Floats) -> None:
    keep_loops_plain()
    for row in range(len(rows)):
        for first in range(0, products.shape[1], WIDTH):
            even = odd = repeated(0.0)
            for at in range(0, len(matrix) - 1, 2):
                even += load(matrix, at, first) * rows[row, np.uint64(at)]
                odd += load(matrix, at + 1, first) * rows[row, np.uint64(at + 1)]
            if len(matrix) % 2:
                even += load(matrix, len(matrix) - 1, first) * rows[row, len(matrix) - 1]
            if first + WIDTH <= products.shape[1]:
                store(products, row, first, even + odd)
            else:
                for at in range(first, products.shape[1]):
                    products[row, at] = lane(even + odd, at - first)


@inlined
def _to_modes(fields: Floats, box: Box, modes: Complexes) -> None:
    (a, b, c), count = box[0], len(fields)
    if box[4].size:
        _multiply(fields, box[4], modes.view(np.float64))
    else:
        r2c(fields.reshape(count, a, b, c), modes.reshape(count, a, b, c // 2 + 1), box[1], True, 1 / (a * b * c), 1)


@inlined
def _to_points(modes: Complexes, box: Box, fields: Floats) -> None:
    (a, b, c), count = box[0], len(fields)
    if box[5].size:
        _multiply(modes.view(np.float64), box[5], fields)
    else:
        c2r(modes.reshape(count, a, b, c // 2 + 1), fields.reshape(count, a, b, c), box[1], False, 1.0, 1)


@kernel(f"void({_BOX}, {_SOURCES}, {_ROOM}, c16[:, ::1], f8[::1], c16[:, ::1])")
def _rates(box: Box, sources: Sources, room: Room, modes: Complexes, forcing: Floats, rates: Complexes) -> None:
    """Of the nonlinear terms. They are taken at the cells and copied to their mirror images, which so stay alike."""
    (cell_of, point_of), (read, inward, parents, factors, weights, written, outward) = box[2:4], sources
    spectra, fields, values, sums, transformed = room
    for field in range(len(read)):
        for mode in range(modes.shape[1]):
            spectra[field, mode] = inward[field, mode] * modes[read[field], mode]
    _to_points(spectra, box, fields)
    mirrored = len(cell_of) > len(point_of)
    for field in range(len(read) * mirrored):
        for cell in range(len(point_of)):  # a cell's point never lies before it, so none is overwritten too soon
            fields[field, cell] = fields[field, point_of[cell]]
    for term in range(1, len(parents)):
        parent, factor = parents[term], factors[term]
        if factor < len(read):
            for cell in range(len(point_of)):
                values[term, cell] = values[parent, cell] * fields[factor, cell]
        else:
            for cell in range(len(point_of)):
                values[term, cell] = values[parent, cell] * forcing[factor - len(read)]
    for source in range(len(written)):
        for cell in range(len(point_of)):
            sums[source, cell] = weights[source, 0]
        for term in range(1, len(parents)):
            weight = weights[source, term]
            for cell in range(len(point_of) * (weight != 0)):
                sums[source, cell] += weight * values[term, cell]
        for point in range(len(cell_of) * mirrored - 1, -1, -1):
            sums[source, point] = sums[source, cell_of[point]]
    _to_modes(sums, box, transformed)
    rates[:] = 0.0
    for source in range(len(written)):
        for mode in range(modes.shape[1]):
            rates[written[source], mode] += outward[source, mode] * transformed[source, mode]


@kernel(f"void({_BOX}, {_SOURCES}, c16[:, :, :, ::1], i8, f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1], f8[:, :, ::1])")
def run_exponential(
    box: Box,
    sources: Sources,
    linear: Complexes,
    substeps: int,
    carry: Floats,
    forcing: Floats,
    noise: Floats,
    states: Floats,
) -> None:
    """Advances `carry` (member, variable · cell) in place, and writes `states` (member, step, variable · cell).

    `linear` (1 + forcing, variable, variable, mode) holds the linear terms, and their change with each forcing.
    """
    (_, size, _, count), cell_of, point_of = linear.shape, box[2], box[3]
    cells, points, inputs, outputs = len(point_of), len(cell_of), len(sources[0]), len(sources[5])
    spectra, transformed = np.empty((inputs, count), np.complex128), np.empty((outputs, count), np.complex128)
    room = (
        spectra,
        np.empty((inputs, points)),
        np.ones((len(sources[2]), cells)),
        np.empty((outputs, points)),
        transformed,
    )
    weights, rates = np.empty((6, size, size, count), np.complex128), np.empty((4, size, count), np.complex128)
    modes, midway, probe = np.empty_like(rates[0]), np.empty_like(rates[0]), np.empty_like(rates[0])
    fields, prepared, varies = np.empty((size, points)), np.zeros(forcing.shape[2]), np.any(linear[1:] != 0)
    for member, step in np.ndindex(states.shape[:2]):
        held = forcing[member, step]
        if member == step == 0 or (varies and np.any(held != prepared)):
            prepared[:] = held if varies else prepared
            _prepare(linear, prepared, 1 / substeps, weights)
        for i, point in np.ndindex(size, points):
            fields[i, point] = carry[member, i * cells + cell_of[point]]
        _to_modes(fields, box, modes)
        for _ in range(substeps):
            for stage in range(4):
                _rates(box, sources, room, modes if stage == 0 else midway if stage == 1 else probe, held, rates[stage])
                if stage < 3:
                    following = midway if stage == 0 else probe
                    _add(following, weights[0], midway if stage == 2 else modes, 1.0, True)
                    _add(following, weights[1], rates[stage], 2.0 if stage == 2 else 1.0, False)
                if stage == 2:
                    _add(probe, weights[1], rates[0], -1.0, False)
            _add(probe, weights[2], modes, 1.0, True)
            for stage in range(4):
                _add(probe, weights[3 + (stage + 1) // 2], rates[stage], 1.0, False)
            modes, probe = probe, modes
        _to_points(modes, box, fields)
        for i, cell in np.ndindex(size, cells):
            at = i * cells + cell
            kick = noise[member, step, at] if noise.size else 0.0
            states[member, step, at] = carry[member, at] = fields[i, point_of[cell]] + kick
