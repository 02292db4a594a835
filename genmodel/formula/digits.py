"""Short numbers."""

import math


def shortest(value: float, low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`, and of those the nearest to `value`."""
    if low <= 0 <= high:
        return 0.0
    if math.isfinite(low) and math.isfinite(high):
        top = math.floor(math.log10(max(abs(low), abs(high))))
        for exponent in range(top, max(top - 15, -300), -1):
            step = 10.0**exponent
            nearest = round(value / step)
            for count in (nearest, nearest + (1 if nearest * step < value else -1)):
                if low <= (candidate := float(f"{count}e{exponent}")) <= high:
                    return candidate
    return float(value)


def outward(low: float, high: float) -> tuple[float, float]:
    """A range with short ends, a hair wider at most. Neither end changes sign."""
    below, above = (2e-4 * min(high - low, 10 * abs(end)) for end in (low, high))
    return shortest(low, low - below, low), shortest(high, high, high + above)
