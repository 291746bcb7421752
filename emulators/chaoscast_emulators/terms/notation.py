"""Expressions as text: plain, for SymPy, and in LaTeX."""

import math
import re

from chaoscast_emulators.terms.expressions import Expression, joined

_BINDING = {"+": 1, "*": 2, "/": 2, "d": 2, "^": 3}


class Plain:
    """As one would type it. A name that is not an identifier stands between backticks."""

    times, power, brackets = "*", "{}^{}", "({})"

    def write(self, node: Expression) -> str:
        match node.operation, node.operands:
            case "number", _:
                return self.number(node)
            case "symbol", _:
                return self.symbol(node)
            case "+", (first, *others):
                texts = (self.write(other) for other in others)
                return self.write(first) + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in texts)
            case "*", factors if any(factor.operation == "/" for factor in factors):
                tops = (factor.operands[0] if factor.operation == "/" else factor for factor in factors)
                bottoms = (factor.operands[1] for factor in factors if factor.operation == "/")
                return self.fraction(joined("*", tops), joined("*", bottoms))
            case "*", factors:
                return self.product(factors)
            case "/", (top, bottom):
                return self.fraction(top, bottom)
            case "^", (base, exponent):
                return self.power.format(self.bound(base, 4), self.exponent(exponent))
            case "d", (what, *axes):
                return self.derivative(what, axes)
            case function, arguments:
                return self.call(function, self.write(arguments[0]))

    def bound(self, node: Expression, binding: int) -> str:
        """In brackets, unless it holds together at least so tightly."""
        text = self.write(node)
        loose = _BINDING.get(node.operation, 4) < binding or text[0] == "-"
        return self.brackets.format(text) if loose else text

    def product(self, factors: tuple[Expression, ...]) -> str:
        negative = sum(factor.value < 0 for factor in factors) % 2
        sizes = [-factor if factor.value < 0 else factor for factor in factors]
        texts = [self.bound(each, 2) for each in sorted(sizes, key=lambda each: each.operation != "number")]
        return "-" * negative + (self.times.join(text for text in texts if text != "1") or "1")

    def fraction(self, top: Expression, bottom: Expression) -> str:
        return f"{self.product(top.operands if top.operation == '*' else (top,))}/{self.bound(bottom, 3)}"

    def exponent(self, node: Expression) -> str:
        return self.bound(node, 4)

    def number(self, node: Expression) -> str:
        return f"{node.value:.{node.digits}g}"

    def symbol(self, node: Expression) -> str:
        name = node.name if re.fullmatch(r"[^\W\d]\w*|(sin|cos)\(season\)", node.name) else f"`{node.name}`"
        return f"{name}[{node.index}]" if node.index else name

    def call(self, function: str, argument: str) -> str:
        return f"{function}({argument})"

    def derivative(self, what: Expression, axes: list[Expression]) -> str:
        below = "*".join(f"d{self.symbol(axis)}" + _raised(axes.count(axis), "^{}") for axis in dict.fromkeys(axes))
        inner = self.write(what) if what.operation == "symbol" and len(axes) == 1 else f"({self.write(what)})"
        return f"d{_raised(len(axes), '^{}')}{inner}/" + (f"({below})" if "*" in below else below)


class Exact(Plain):
    """With every digit, so that parsing gives the same numbers back."""

    def number(self, node: Expression) -> str:
        return repr(node.value).removesuffix(".0")


class Sympy(Exact):
    """For `sympy.sympify`, with every digit. It has its own meanings for `S`, `I`, `beta` and many other names."""

    power = "{}**{}"

    def symbol(self, node: Expression) -> str:
        name = f"{node.name}[{node.index}]" if node.index else node.name
        return name if re.fullmatch(r"[a-z][0-9]*", name) else f"Symbol({name!r})"

    def call(self, function: str, argument: str) -> str:
        return f"{'Abs' if function == 'abs' else function}({argument})"

    def derivative(self, what: Expression, axes: list[Expression]) -> str:
        return f"Derivative({', '.join(map(self.write, [what, *axes]))})"


class Latex(Plain):
    """Fitted numbers stand with their standard errors."""

    times, power, brackets = r"\,", "{{{}}}^{{{}}}", r"\left({}\right)"
    _GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi rho sigma tau phi chi psi omega"

    def fraction(self, top: Expression, bottom: Expression) -> str:
        above = self.write(top)
        sign = "-" * (above[0] == "-" and top.operation != "+")
        return rf"{sign}\frac{{{above.removeprefix(sign)}}}{{{self.write(bottom)}}}"

    def exponent(self, node: Expression) -> str:
        return self.write(node)

    def number(self, node: Expression) -> str:
        size, sign = abs(node.value), "-" * (node.value < 0)
        if not (node.error and size > 10.0**-node.digits * node.error > 10.0 ** (-2 * node.digits) * size):
            return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", super().number(node))
        scale = math.floor(math.log10(max(size, node.error)))
        scale = 0 if -3 < scale < 4 else scale
        places = max(1 + scale - math.floor(math.log10(node.error)), 0)  # two digits of the error
        text = rf"{sign}({size / 10.0**scale:.{places}f} \pm {node.error / 10.0**scale:.{places}f})"
        return rf"{text} \cdot 10^{{{scale}}}" if scale else text

    def symbol(self, node: Expression) -> str:
        stem, digits = ((found := re.fullmatch(r"([A-Za-z]+)_?([0-9]*)", node.name)) and found.groups()) or ("", "")
        if len(stem) != 1 and stem not in self._GREEK.split():
            # Only letters, digits and a few marks pass as they are, so that a name can never be a command.
            escaped = re.sub(r"[^\w ().,/+-]|_", lambda mark: rf"\char{ord(mark[0])}{{}}", node.name)
            stem, digits = rf"\text{{{escaped}}}", ""
        elif len(stem) > 1:
            stem = rf"{{\{stem}}}"
        index = ", ".join(part for part in (digits, node.index) if part)
        return f"{stem}_{{{index}}}" if index else stem

    def call(self, function: str, argument: str) -> str:
        special = {
            "sqrt": r"\sqrt{{{}}}",
            "abs": r"\left|{}\right|",
            "sign": rf"\operatorname{{{{sign}}}}{self.brackets}",
        }
        return special.get(function, f"\\{function}{self.brackets}").format(argument)

    def derivative(self, what: Expression, axes: list[Expression]) -> str:
        d = "d" if [axis.name for axis in axes] == ["t"] else r"\partial"
        below = r"\,".join(f"{d} {self.symbol(axis)}{_raised(axes.count(axis), '^{}')}" for axis in dict.fromkeys(axes))
        return rf"\frac{{{d}{_raised(len(axes), '^{}')} {self.bound(what, 4)}}}{{{below}}}"


def _raised(order: int, form: str) -> str:
    return form.format(order) if order > 1 else ""


PLAIN, EXACT, SYMPY, LATEX = Plain(), Exact(), Sympy(), Latex()
