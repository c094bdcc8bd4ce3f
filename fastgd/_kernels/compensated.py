"""The cost and gradient in twice the working precision, for iterative refinement.

Each number is held as a rounded value and its rounding error. This gives the same digits on every
platform, unlike long double, which is only a double on Windows and on Arm Macs.
"""

from typing import Any

from fastgd._runtime.jit import kernel, subroutine
from fastgd._types import Floats

_SPLITTER = 2.0**27 + 1  # cuts a float into two halves whose products are exact


@subroutine
def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """``a + b``, and its rounding error (Knuth). Outside kernels it also takes arrays."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@subroutine
def _two_product(a: float, b: float) -> tuple[float, float]:
    """``a * b``, and its rounding error (Dekker)."""
    a_high = _SPLITTER * a - (_SPLITTER * a - a)
    b_high = _SPLITTER * b - (_SPLITTER * b - b)
    a_low, b_low = a - a_high, b - b_high
    product = a * b
    return product, (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low


@kernel
def compensated_pass(
    A: Floats, shift: Floats, y: Floats, w: Floats, theta: Floats, sums: Floats, errors: Floats
) -> None:
    """Add the sums of a fused pass to ``sums``, and their rounding errors to ``errors``::

    r = (A - shift) @ theta[t] - y[t]
    sums[t] + errors[t] += [w @ r**2, *(w * r @ (A - shift))]
    """
    rows, columns = A.shape
    for t in range(len(theta)):
        for i in range(rows):
            residual, residual_error = -y[t, i], 0.0
            for j in range(columns):
                z, z_error = two_sum(A[i, j], -shift[j])
                term, term_error = _two_product(z, theta[t, j])
                residual, lost = two_sum(residual, term)
                residual_error += lost + term_error + z_error * theta[t, j]
            residual, residual_error = two_sum(residual, residual_error)
            weighted, weighted_error = _two_product(w[i], residual)
            weighted_error += w[i] * residual_error
            sums[t, 0] += weighted * residual  # positive terms, which cannot cancel
            for j in range(columns):
                z, z_error = two_sum(A[i, j], -shift[j])
                term, term_error = _two_product(z, weighted)
                sums[t, 1 + j], lost = two_sum(sums[t, 1 + j], term)
                errors[t, 1 + j] += lost + term_error + z * weighted_error + z_error * weighted
