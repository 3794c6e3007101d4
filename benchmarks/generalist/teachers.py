"""The generalist's teachers. Each is an ordinary run of EMIX with seed 0, and the families start from smaller ones."""

import time

import emix_cli
from emix_cli.storage.folder import RunFolder

DEFAULTS = [
    *("8m_vs_9m", "5m_vs_6m", "3s5z_vs_3s6z", "MMM2", "protoss_5_vs_5", "terran_5_vs_5", "1c3s5z"),
    *("6h_vs_8z", "2c_vs_64zg", "corridor", "2m_vs_1z", "2s_vs_1sc"),
]
MARINES = "2m+3m+6m_vs_5m+8m+14m+5m_vs_6m:3+8m_vs_9m:2+10m_vs_11m:2+12m_vs_13m+12m_vs_14m:2+16m_vs_18m+27m_vs_30m:0.4"
MIRRORS = "1s2z+1s6z+2s3z+3s2z+3s5z+5s3z+3s7z+6s6z:0.5"
LARGE_MIRRORS = "5s5z+6s6z+5s8z+8s8z"
KITERS = "3s_vs_3z+3s_vs_4z+3s_vs_5z+2s_vs_3z+5s_vs_7z+5s_vs_9z"
# The new mixers of a family learn before its agent moves.
FAMILY = {"agent_rate_share": 0.5, "agent_hold_steps": 120_000, "agent_averaging": 0.05, "buffer_episodes": 500}


def drawn(race, steps):
    sizes = {"5_vs_5": 1, "10_vs_10": 1, "10_vs_11": 2, "20_vs_20": 0.4, "20_vs_23": 0.4}
    battles = "+".join(f"{race}_{size}:{weight}" for size, weight in sizes.items())
    return FAMILY | {"map": battles, "init": f"{race}_5_vs_5", "steps": steps, "buffer_episodes": 1000}


TEACHERS = {name: {"map": name} for name in DEFAULTS} | {
    "zerg_5_vs_5": {"map": "zerg_5_vs_5", "steps": 2_000_000, "agent_averaging": 0.05},
    "marines": FAMILY | {"map": MARINES, "init": "8m_vs_9m", "steps": 1_800_000},
    "protoss": drawn("protoss", 3_000_000),
    "mirrors": FAMILY | {"map": MIRRORS, "init": "3s5z_vs_3s6z", "steps": 1_300_000, "agent_rate_share": 0.25},
    "bane_vs_bane": {"map": "bane_vs_bane", "agent": "set", "steps": 150_000},
    "kiters": {"map": KITERS, "steps": 1_500_000, "epsilon_steps": 100_000, "agent_averaging": 0.05},
    "terran": drawn("terran", 1_100_000),
    "zerg": drawn("zerg", 1_200_000),
    "large mirrors": FAMILY | {"map": LARGE_MIRRORS, "init": "mirrors", "steps": 1_000_000},
    # The default's GRU tells the agents apart by their ids, which the student never sees.
    "so_many_baneling": {"map": "so_many_baneling", "agent": "set", "steps": 450_000},
    "better kiters": {
        "map": KITERS,
        "init": "kiters",
        "steps": 1_500_000,
        "agent_rate_share": 0.5,
        "agent_averaging": 0.05,
    },
    "crowds": FAMILY
    | {"map": "20m_vs_22m+27m_vs_30m:3", "init": "marines", "steps": 300_000, "agent_hold_steps": 40_000},
}


def train_teachers(folder):
    """Several processes may run this at once. Each takes the next teacher that has no folder yet."""
    for name, settings in TEACHERS.items():
        if (folder / name).exists():
            continue
        (folder / name).mkdir(parents=True)
        start = {"init": folder / settings["init"]} if "init" in settings else {}
        while start and not RunFolder(start["init"]).curve.exists():
            time.sleep(1)
        rows = []
        spec = emix_cli.make_spec(**settings | start, threads=1, device="cpu", test_episodes=128, test_every=250_000)
        emix_cli.train(spec, folder / name, callback=rows.append)
        print(f"{name}: {rows[-1]['win_rate']:.1%} after {rows[-1]['seconds']:.0f} s", flush=True)
