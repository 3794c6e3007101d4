"""The interval of a share, which evaluations and reports both give."""

import math
from statistics import NormalDist


def wilson_interval(wins: float, trials: int) -> tuple[float, float]:
    """The 95% score interval of a win rate."""
    z = NormalDist().inv_cdf(0.975)
    centre, spread = wins + z * z / 2, z * math.sqrt(wins * (trials - wins) / trials + z * z / 4)
    low, high = (centre - spread) / (trials + z * z), (centre + spread) / (trials + z * z)
    return 0.0 if wins == 0 else low, 1.0 if wins == trials else high
