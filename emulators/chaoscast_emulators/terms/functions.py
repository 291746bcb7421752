"""Terms that are formulas of the inputs in the user's units, with constants to fit inside them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Self

import numpy as np

from chaoscast_emulators.base import Floats
from chaoscast_emulators.terms.expressions import Expression, symbol

if TYPE_CHECKING:
    from chaoscast_emulators.kernels.terms import Indices

_MULTIPLIED_OUT = (2.0, 3.0, 4.0)  # powers that are faster as products


def input_symbol(position: int) -> Expression:
    return symbol(f"x{position}")


def constant_symbol(position: int) -> Expression:
    return symbol(f"c{position}")


@dataclass(frozen=True, eq=False)
class Functions:
    expressions: tuple[Expression, ...]
    """Of `input_symbol`s and `constant_symbol`s."""
    constants: Floats
    moments: Floats
    """(2, input): the means and standard deviations that take standard inputs to the user's units."""
    _programs: dict[int, tuple["Indices", list[float]]] = field(default_factory=dict, repr=False)
    """Shared by the copies that `having` makes, since a fit changes only the constants."""

    def __len__(self) -> int:
        return len(self.expressions)

    def having(self, constants: Floats) -> Self:
        return replace(self, constants=constants)

    def is_sound(self) -> bool:
        return {name for expression in self.expressions for name in expression.names} <= set(self._names())

    def written(self, inputs: Sequence[Expression], constants: Sequence[Expression]) -> list[Expression]:
        symbols = dict(zip(self._names(), [*inputs, *constants], strict=False))
        return [expression.substituted(symbols) for expression in self.expressions]

    def compiled(self, inputs: int) -> tuple["Indices", Floats]:
        """The program and its registers, as `kernels.terms` describes them."""
        if not self.expressions:
            return np.empty((0, 3), dtype=np.uint32), np.zeros(inputs)
        if inputs not in self._programs:
            self._programs[inputs] = self._compile()
        program, numbers = self._programs[inputs]
        return program, np.concatenate([np.zeros(inputs), self.constants, numbers, np.zeros(len(program))])

    def _names(self) -> list[str]:
        inputs = map(input_symbol, range(self.moments.shape[1]))
        return [each.name for each in (*inputs, *map(constant_symbol, range(len(self.constants))))]

    def _compile(self) -> tuple["Indices", list[float]]:
        from chaoscast_emulators.kernels.terms import OPERATIONS

        names, inputs = self._names(), [input_symbol(at) * std + mean for at, (mean, std) in enumerate(self.moments.T)]
        expressions = self.written(inputs, [])
        found = (node.value for each in expressions for node in each.walk() if node.operation == "number")
        numbers = list(dict.fromkeys([1.0, *found]))
        steps: dict[tuple[int, int, int], int] = {}

        def emit(operation: str, left: int, right: int) -> int:
            return steps.setdefault((OPERATIONS.index(operation), left, right), len(names) + len(numbers) + len(steps))

        def register(node: Expression) -> int:
            if not node.operands:
                return names.index(node.name) if node.name else len(names) + numbers.index(node.value)
            if node.operation == "^" and node.operands[1].value in _MULTIPLIED_OUT:
                return reduce(partial(emit, "*"), [register(node.operands[0])] * int(node.operands[1].value))
            first, *others = map(register, node.operands)
            return reduce(partial(emit, node.operation), others or [first], first)

        results = [(OPERATIONS.index("*"), register(each), len(names)) for each in expressions]
        return np.array([*steps, *results], dtype=np.uint32), numbers


NO_FUNCTIONS = Functions((), np.empty(0), np.empty((2, 0)))
