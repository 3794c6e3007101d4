"""The seeds that are set aside for `emix tune`."""

FIRST_TUNING_SEED = 1_000_000_000
MOST_TUNING_SEEDS = 100


def is_tuning_seed(seed: int) -> bool:
    """A larger seed, such as a timestamp, is the user's own."""
    return FIRST_TUNING_SEED <= seed < FIRST_TUNING_SEED + MOST_TUNING_SEEDS
