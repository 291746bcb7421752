"""Reading users' formulas. Python's parser gives a tree, of which only arithmetic is taken; nothing is run."""

import ast
import math
import operator
import re
from collections.abc import Callable

from chaoscast_emulators.base import InputError
from chaoscast_emulators.terms.expressions import FUNCTIONS, Expression, call, number, symbol

LONGEST = 500
"""Characters in a formula."""
DEEPEST = 12
_NAME = r"`[^`]+`|[^\W\d]\w*"
_OPERATORS: dict[type, Callable[[Expression, Expression], Expression]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_TOKEN = re.compile(rf"\s*(?:((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)|({_NAME})|(\*\*|[-+*/^()]))")


def parse(text: str, field: str, longest: int = LONGEST, deepest: int = DEEPEST) -> Expression:
    """Numbers, names, `+ - * / ^`, brackets and the `FUNCTIONS`. Errors begin with the request's `field`."""
    if len(text) > longest:
        raise InputError(f"{field}: a formula may have {longest:,} characters, and this has {len(text):,}.")
    leaves: list[Expression] = []
    tokens, at = [], 0
    while text[at:].strip():
        if not (found := _TOKEN.match(text, at)):
            raise InputError(f"{field}: {text!r} holds {text[at:].strip()[0]!r}, which is no part of a formula.")
        digits, name, mark = found.groups()
        if digits and not math.isfinite(float(digits)):
            raise InputError(f"{field}: the number {digits} is too large.")
        # Python sees placeholders alone, so that a column may be called `lambda`.
        tokens.append(mark.replace("^", "**") if mark else f"_{len(leaves)}")
        leaves.append(number(float(digits)) if digits else symbol((name or "").strip("`")))
        at = found.end()
    try:
        tree = ast.parse(" ".join(tokens), mode="eval").body
        expression = _convert(tree, leaves, field)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise InputError(
            f"{field}: {text!r} is not a formula. Check its brackets, and write each product with *."
        ) from error
    if _depth(expression) > deepest:
        raise InputError(f"{field}: {text!r} is nested more than {deepest} deep.")
    return expression


def _convert(node: ast.expr, leaves: list[Expression], field: str) -> Expression:
    match node:
        case ast.Name(id=name):
            return leaves[int(name[1:])]
        case ast.UnaryOp(op=sign, operand=operand):
            return -_convert(operand, leaves, field) if isinstance(sign, ast.USub) else _convert(operand, leaves, field)
        case ast.BinOp(left=left, op=mark, right=right):
            return _OPERATORS[type(mark)](_convert(left, leaves, field), _convert(right, leaves, field))
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
            function = leaves[int(name[1:])]
            if function.name not in FUNCTIONS:
                raise InputError(
                    f"{field}: there is no function {function.name or function.value!r}; the choices are "
                    f"{', '.join(FUNCTIONS)}. Write each product with *."
                )
            return call(function.name, _convert(argument, leaves, field))
    raise SyntaxError


def _depth(expression: Expression) -> int:
    return 1 + max(map(_depth, expression.operands), default=0)
