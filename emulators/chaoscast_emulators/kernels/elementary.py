"""Elementary functions in plain arithmetic, of a float or of lanes. A call into libm would take one at a time."""

import math

from chaoscast_emulators.kernels.compiler import inlined
from chaoscast_emulators.kernels.lanes import Number, absolute, clip, power_of_two, rounded, where_less

_LOG_2 = math.log(2)
# The Padé approximant of 2ʳ of order 5 is p(r) / p(-r). These are the coefficients of p.
_P1, _P2, _P3, _P4, _P5 = (_LOG_2**power / divisor for power, divisor in enumerate((2, 9, 72, 1008, 30240), 1))


@inlined
def tanh(x: Number) -> Number:
    """Within 1e-15 of the true value. It takes exp(2x) as 2ⁿ · 2ʳ for a whole n."""
    power = clip(x * (2 / _LOG_2), -60.0, 60.0)
    whole = rounded(power)
    rest = power - whole
    square = rest * rest
    even, odd = (square * _P4 + _P2) * square + 1.0, ((square * _P5 + _P3) * square + _P1) * rest
    above: Number = (even + odd) * power_of_two(whole)
    below: Number = even - odd
    return (above - below) / (above + below)


@inlined
def flushed(x: Number) -> Number:
    """0 for a state that has decayed to nothing. It would end as a subnormal, which many processors are slow on."""
    kept: Number = where_less(absolute(x), 1e-100, 0.0, x)
    return kept
