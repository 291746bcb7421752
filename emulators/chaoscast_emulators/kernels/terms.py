"""The table of a model's terms, and the pieces that give their values and derivatives to any kernel.

The terms are monomials, then tanh units, then functions. The functions are a program on registers, which hold the
inputs, the fitted constants, the fixed numbers and then each instruction's result. The last results are the terms.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from chaoscast_emulators.base import Floats
from chaoscast_emulators.kernels.compiler import borrowing, inlined
from chaoscast_emulators.kernels.elementary import tanh

Indices: TypeAlias = NDArray[np.uint32]  # unsigned, so that no look-up tests for a negative index
Table: TypeAlias = tuple[Indices, Indices, Floats, Indices, Floats, Floats, Floats]
"""The monomials' parents and factors, the units, the program, its registers, the coefficients and the gradients."""
TABLE = "Tuple((u4[::1], u4[::1], f8[:, ::1], u4[:, ::1], f8[::1], f8[:, ::1], f8[:, ::1]))"
Work: TypeAlias = tuple[Floats, Floats, Floats, Floats, Floats, Floats]
"""The registers, the terms' values, the units' part of those, and room for `linearise` and `differentiate`."""

OPERATIONS = ("+", "*", "/", "^", "sin", "cos", "tan", "exp", "log", "sqrt", "abs", "tanh", "sign")
"""An instruction is the position of its operation here, and the registers of its operands."""
_ADD, _MULTIPLY, _DIVIDE, _POWER, _SIN, _COS, _TAN, _EXP, _LOG, _SQRT, _ABS, _TANH, _SIGN = range(len(OPERATIONS))


@inlined
def workspace(table: Table) -> Work:
    parents, _, units, program, registers, coefficients, gradients = table
    values = np.ones(coefficients.shape[1])
    levels = values[len(parents) : len(parents) + units.shape[1]]
    slopes, partials, adjoints = np.empty(gradients.shape[1]), np.empty(2 * len(program)), np.empty(len(registers))
    return registers.copy(), values, levels, slopes, partials, adjoints


@borrowing
def evaluate(table: Table, work: Work) -> None:
    """The terms' values, from the inputs in the first registers."""
    parents, factors, units, program, _, _, _ = table
    registers, values, levels, _, _, _ = work
    for term in range(1, len(parents)):
        values[term] = values[parents[term]] * registers[factors[term]]
    if len(levels):
        for unit in range(len(levels)):
            levels[unit] = units[len(units) - 1, unit]
        for column in range(len(units) - 1):
            value = registers[column]
            for unit in range(len(levels)):
                levels[unit] += units[column, unit] * value
        for unit in range(len(levels)):
            levels[unit] = tanh(levels[unit])
    if len(program):
        first = len(registers) - len(program)
        for at in range(len(program)):
            registers[first + at] = _apply(program[at, 0], registers[program[at, 1]], registers[program[at, 2]])
        for term in range(len(parents) + len(levels), len(values)):
            values[term] = registers[len(registers) - len(values) + term]


@inlined
def weigh(table: Floats, row: int, values: Floats) -> float:
    total = 0.0
    for term in range(table.shape[1]):
        total += table[row, term] * values[term]
    return total


@borrowing
def linearise(table: Table, work: Work) -> None:
    """After `evaluate`: what `differentiate` needs for every output."""
    program = table[3]
    registers, values, levels, slopes, partials, _ = work
    lower, first = len(slopes) - len(levels), len(registers) - len(program)
    for term in range(lower):
        slopes[term] = values[term]
    for unit in range(len(levels)):
        slopes[np.uint32(lower + unit)] = 1.0 - levels[unit] * levels[unit]
    for at in range(len(program)):
        left, right, result = registers[program[at, 1]], registers[program[at, 2]], registers[first + at]
        partials[2 * at], partials[2 * at + 1] = _partials(program[at, 0], left, right, result)


@borrowing
def differentiate(table: Table, work: Work, output: int, states: int) -> None:
    """Writes an output's derivative by each of the first `states` registers, and by each constant, to `work[5]`."""
    parents, _, _, program, _, coefficients, gradients = table
    _, values, levels, slopes, partials, adjoints = work
    for state in range(states):
        adjoints[state] = weigh(gradients, output * states + state, slopes)
    if len(program):
        for register in range(states, len(adjoints)):
            adjoints[register] = 0.0
        for term in range(len(parents) + len(levels), len(values)):
            adjoints[len(adjoints) - len(values) + term] = coefficients[output, term]
        for at in range(len(program) - 1, -1, -1):
            weight = adjoints[len(adjoints) - len(program) + at]
            if weight != 0:
                adjoints[program[at, 1]] += weight * partials[2 * at]
                adjoints[program[at, 2]] += weight * partials[2 * at + 1]


@inlined
def _apply(operation: int, x: float, y: float) -> float:
    """Roots of negative numbers are 0, so that a tank that has run dry stays so."""
    if operation <= _MULTIPLY:
        return x + y if operation == _ADD else x * y
    if operation == _DIVIDE:
        return x / y
    if operation == _POWER:
        return 0.0 if x < 0 and y != np.floor(y) else math.pow(x, y)
    if operation <= _TAN:
        return math.sin(x) if operation == _SIN else math.cos(x) if operation == _COS else math.tan(x)
    if operation <= _LOG:
        return math.exp(x) if operation == _EXP else math.log(x)
    if operation == _SQRT:
        return 0.0 if x < 0 else math.sqrt(x)
    return abs(x) if operation == _ABS else math.tanh(x) if operation == _TANH else float(np.sign(x))


@inlined
def _partials(operation: int, x: float, y: float, result: float) -> tuple[float, float]:
    if operation <= _MULTIPLY:
        return (1.0, 1.0) if operation == _ADD else (y, x)
    if operation == _DIVIDE:
        return 1 / y, -result / y
    if operation == _POWER:
        return (y * result / x if x else 0.0), (result * math.log(x) if x > 0 else 0.0)
    if operation <= _TAN:
        return (math.cos(x) if operation == _SIN else -math.sin(x) if operation == _COS else 1 + result**2), 0.0
    if operation <= _LOG:
        return (result if operation == _EXP else 1 / x), 0.0
    if operation == _SQRT:
        return (0.5 / result if result else 0.0), 0.0
    return (float(np.sign(x)) if operation == _ABS else 1 - result**2 if operation == _TANH else 0.0), 0.0
