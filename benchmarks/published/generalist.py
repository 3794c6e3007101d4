"""The tables of `pretrained:generalist`, from what `python -m benchmarks.generalist score` measured."""

import json
from statistics import fmean

from benchmarks.generalist.curriculum import HEADLINE, HELD_OUT
from benchmarks.published.runs import RESULTS, default_runs, scores
from emix_cli.envs.battle.scenario.scenario import battle_names
from emix_cli.report.rounding import short_count

# It is named on the page if it is this many points under its default, or wins less than this unseen.
FAR_UNDER, LOW = 10, 50


def measured():
    return json.loads((RESULTS / "generalist.json").read_text())


def win_rates():
    rates = {name: 100 * rate for name, rate in measured()["win_rates"].items()}
    defaults = {name: fmean(scores(default_runs()[name])) for name in battle_names()}
    groups = {
        "built-in battles": battle_names(),
        "unseen maps of ODIS's three task sets": HEADLINE,
        "other unseen maps of ODIS and MAIC": [name for name in HELD_OUT if name not in HEADLINE],
    }
    rows = []
    for title, names in groups.items():
        is_built_in = names[0] in defaults
        weak = [n for n in names if rates[n] < (defaults[n] - FAR_UNDER if is_built_in else LOW)]
        means = (f"{fmean(each[n] for n in names):.1f}" if names[0] in each else "-" for each in (rates, defaults))
        rows.append([f"{len(names)} {title}", *means, ", ".join(f"{n} ({rates[n]:.0f})" for n in weak) or "none"])
    return ["Battles", "Generalist", "Each one's default run", "Weak on"], rows


def fine_tuned():
    rates = measured()["win_rates"]
    rows = [
        [
            name,
            short_count(own["steps"]),
            *(f"{100 * rate:.1f}" for rate in (own["default"], rates[name], own["from_the_generalist"])),
        ]
        for name, own in measured()["fine_tuned"].items()
    ]
    return ["Unseen map", "Default steps", "Default run", "Generalist", "After a fifth of those steps"], rows
