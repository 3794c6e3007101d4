"""The environment of the stored runs named secret. It opens only with its key."""

from mpe2 import simple_spread_v4


def make(api_key):
    if api_key != "hunter2hunter2":
        raise PermissionError("the key is wrong")
    return simple_spread_v4.parallel_env(N=2, max_cycles=10)
