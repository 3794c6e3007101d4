"""Statistics of a trace."""

import numpy as np
from scipy import stats


def forecast_correlation(trace, horizon=5):
    """Of V with each agent's surprise over `horizon` steps, by rank, once each step's mean over the living is removed.

    A step with one agent left says nothing of that, and is left out.
    """
    place = trace["episode"], trace["step"], trace["agent"]
    surprise = np.zeros([column.max() + 1 + horizon for column in place])
    surprise[place] = trace["surprise"]
    coming = sum(surprise[place[0], place[1] + ahead, place[2]] for ahead in range(horizon))
    _, moment, living = np.unique(np.stack(place[:2]), axis=1, return_inverse=True, return_counts=True)
    centred = (x - (np.bincount(moment, x) / living)[moment] for x in (trace["surprise_value"], coming))
    return stats.spearmanr(*(x[living[moment] > 1] for x in centred)).statistic
