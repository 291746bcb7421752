"""Formulas as trees, which can be compiled, rewritten and printed."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

FUNCTIONS = ("sin", "cos", "tan", "exp", "log", "sqrt", "abs", "tanh", "sign")


@dataclass(frozen=True)
class Expression:
    operation: str
    """`number`, `symbol`, an operator, a function, or `d` for the derivative of an operand by those that follow."""
    operands: tuple["Expression", ...] = ()
    """A sum or a product may have any number."""
    name: str = ""
    index: str = ""
    """A symbol's site or time, such as `i-1`."""
    value: float = 0.0
    error: float | None = None
    """A fitted number's standard error."""
    digits: int = 6
    """How many of a number's digits are printed."""

    def __add__(self, other: "Expression | float") -> "Expression":
        return joined("+", [self, _lifted(other)])

    def __mul__(self, other: "Expression | float") -> "Expression":
        return joined("*", [self, _lifted(other)])

    def __neg__(self) -> "Expression":
        return replace(self, value=-self.value) if self.operation == "number" else number(-1) * self

    def __sub__(self, other: "Expression | float") -> "Expression":
        return self + -_lifted(other)

    def __truediv__(self, other: "Expression | float") -> "Expression":
        return Expression("/", (self, _lifted(other)))

    def __pow__(self, other: "Expression | float") -> "Expression":
        return self if other == 1 else Expression("^", (self, _lifted(other)))

    def walk(self) -> Iterator["Expression"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @property
    def names(self) -> list[str]:
        """Of its symbols, in the order in which they first appear."""
        return list(dict.fromkeys(node.name for node in self.walk() if node.operation == "symbol"))

    def substituted(self, symbols: Mapping[str, "Expression"]) -> "Expression":
        if not self.operands:
            return symbols.get(self.name, self)
        operands = tuple(operand.substituted(symbols) for operand in self.operands)
        return joined(self.operation, operands) if self.operation in "+*" else Expression(self.operation, operands)


def symbol(name: str, index: str = "") -> Expression:
    return Expression("symbol", name=name, index=index)


def number(value: float, error: float | None = None, digits: int = 6) -> Expression:
    return Expression("number", value=float(value), error=None if error is None else float(error), digits=digits)


def call(function: str, *arguments: Expression) -> Expression:
    return Expression(function, arguments)


def joined(operator: str, parts: Iterable[Expression]) -> Expression:
    """A sum or a product with no other directly inside it, and no operand that changes nothing."""
    neutral = number(0 if operator == "+" else 1)
    flat = (each for part in parts for each in (part.operands if part.operation == operator else [part]))
    operands = tuple(each for each in flat if each != neutral)
    return Expression(operator, operands) if len(operands) > 1 else (*operands, neutral)[0]


def monomial(factors: list[Expression]) -> Expression:
    """The product, with repeated factors as powers."""
    return joined("*", (factor ** factors.count(factor) for factor in dict.fromkeys(factors)))


def _lifted(operand: Expression | float) -> Expression:
    return operand if isinstance(operand, Expression) else number(operand)
