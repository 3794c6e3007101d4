"""The battles that the generalist learns, and those that it never meets."""

from benchmarks.generalist.teachers import KITERS, LARGE_MIRRORS, MARINES, MIRRORS
from emix_cli.envs.battle.scenario.finding import weights_in
from emix_cli.envs.battle.scenario.scenario import battle_names, smacv2_names
from emix_cli.envs.battle.scenario.spelled import paper_limits
from emix_cli.sweep.studies import read_study

# None of the papers' 48 further maps plays any part in teaching or tuning.
HELD_OUT = list(paper_limits())
# The headline is the mean over those of them that ODIS's three task sets use.
ODIS_SETS = [read_study(f"odis-{name}") for name in ("marine-easy", "marine-hard", "stalker-zealot")]
HEADLINE = [n for n in HELD_OUT if any(n in weights_in(s[key][0]) for s in ODIS_SETS for key in ("map", "test_map"))]
# The maps on which a run that starts from the generalist is compared with a default one.
FINE_TUNED = ["7m_vs_8m", "9m_vs_10m", "2s5z", "4s4z", "4s_vs_6z"]


def _taught_by(teacher, battles, share=1):
    return {name: (teacher, share * weight) for name, weight in weights_in(battles).items()}


# Each battle has its teacher, and how often it is visited.
CURRICULUM = {
    **_taught_by("marines", f"{MARINES}+13m+3m_vs_2m+7m_vs_6m", 0.4),
    **_taught_by("marines", "8m_vs_9m:2.5+10m_vs_11m+12m_vs_14m:2"),
    **_taught_by("crowds", "25m:0.2+20m_vs_22m:0.5+27m_vs_30m:2.5"),
    **_taught_by("mirrors", f"{MIRRORS}+2s2z+4s2z+2s6z", 0.8),
    **_taught_by("large mirrors", LARGE_MIRRORS, 1.2),
    **_taught_by("better kiters", KITERS, 0.8),
    **_taught_by("better kiters", "3s_vs_4z:1.5+3s_vs_5z:3"),
    **{name: (name.partition("_")[0], 0.5 if "20" in name else 1.2) for name in smacv2_names()},
    **_taught_by("MMM2", "MMM:0.4+MMM2:1.5"),
    **{name: (name, 4) for name in ("5m_vs_6m", "3s5z_vs_3s6z", "6h_vs_8z")},
    **{name: (name, 1) for name in ("corridor", "so_many_baneling", "1c3s5z")},
    **{name: (name, 0.5) for name in ("2c_vs_64zg", "bane_vs_bane", "2m_vs_1z", "2s_vs_1sc")},
}
assert set(battle_names()) <= CURRICULUM.keys() and not CURRICULUM.keys() & HELD_OUT
