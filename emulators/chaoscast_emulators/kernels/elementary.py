"""Elementary functions in plain arithmetic. A call into libm would keep a loop from using SIMD."""

from chaoscast_emulators.kernels.compiler import inlined


@inlined
def tanh(x: float) -> float:
    """Within 1e-14 of the true value: exp(2x) is the 16th power of a Padé approximant of exp(x / 8)."""
    u = 0.125 * (20.0 if x > 20.0 else -20.0 if x < -20.0 else x)
    square = u * u
    even = 1.0 + square * (1 / 9 + square * (1 / 1008))
    odd = u * (0.5 + square * (1 / 72 + square * (1 / 30240)))
    above, below = even + odd, even - odd
    for _ in range(4):
        above, below = above * above, below * below
    return (above - below) / (above + below)


@inlined
def flushed(x: float) -> float:
    """0 for a state that has decayed to nothing. It would end as a subnormal, which many processors are slow on."""
    return 0.0 if abs(x) < 1e-100 else x
