"""Naming the row and the column of each run in one table. Two runs share both only if just their seeds differ."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from emix_cli.envs.battle.opponents.names import SELF
from emix_cli.report.remarks import Remarked
from emix_cli.report.results import Result, StoredSpec
from emix_cli.spec.origin import as_assignments, learning_settings, task_options
from emix_cli.spec.presets import Layer, digest


class Labels(NamedTuple):
    tasks: dict[str, str]  # by the run's name
    methods: dict[str, str]
    common: Layer  # what the user varied, but alike in every run
    recipes: dict[str, Layer]  # where a method has several, what sets each apart


def _labelled(name: str, remarks: list[str]) -> str:
    return Remarked(name, ", ".join(remarks))


def _grouped(results: Iterable[Result], key: Callable[[Result], Hashable]) -> list[list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return list(groups.values())


def _disputed(mappings: Iterable[Layer]) -> set[str]:
    """The keys that have more than one value."""
    values: dict[str, list[Any]] = defaultdict(list)
    for mapping in mappings:
        for key, value in mapping.items():
            values[key] += [value] if value not in values[key] else []
    return {key for key in values if len(values[key]) > 1}


def _versions(results: list[Result], key: str, word: str, peers_share: str = "") -> dict[str, list[str]]:
    """For each run, a remark on the code or the weights that it was made from, where its peers have others."""
    remarks: dict[str, list[str]] = {}
    for peers in _grouped(results, lambda result: result.settings.get(peers_share)):
        versions = {peer.name: peer.spec.origin.made_from.get(key, "unrecorded") for peer in peers}
        are_several = len(set(versions.values())) > 1
        remarks |= {name: [f"{word} {version[:10]}"] * are_several for name, version in versions.items()}
    return remarks


def _task_labels(results: list[Result]) -> dict[str, str]:
    labels = {}
    for namesakes in _grouped(results, lambda result: result.spec.task_name):
        variants = _grouped(
            namesakes, lambda result: digest([result.settings.get("scenario"), result.settings.get("scenarios")])
        )
        for number, variant in enumerate(variants, 1):
            code, opponent = _versions(variant, "env", "code"), _versions(variant, "opponent", "version", "opponent")
            named_alike = _grouped(variant, lambda result: task_options(result.settings).get("dataset"))
            attacker, partners = _versions(variant, "attack", "attacker", "attack"), dict[str, list[str]]()
            for alike in _grouped(variant, lambda result: task_options(result.settings).get("teammates")):
                partners |= _versions(alike, "teammates", "teammates")
            data = {
                name: remark for alike in named_alike for name, remark in _versions(alike, "dataset", "data").items()
            }
            for result in variant:
                options = ({"scenario": number} if len(variants) > 1 else {}) | task_options(result.settings)
                remarks = code[result.name] + opponent[result.name] + data[result.name]
                remarks += partners[result.name] + attacker[result.name]
                remarks += ["scored against the default"] if result.spec.opponent == SELF else []
                labels[result.name] = _labelled(result.spec.task_name, as_assignments(options) + remarks)
    return labels


def _swept_unrecorded(runs: list[Result]) -> set[str]:
    """An inferred origin can't tell a default from the same value chosen. Values all chosen elsewhere were swept."""
    chosen: dict[str, list[Any]] = defaultdict(list)
    for run in runs:
        for key in run.spec.origin.varied:
            chosen[key] += [run.settings.get(key)] if run.settings.get(key) not in chosen[key] else []
    inferred = [run for run in runs if run.spec.origin.inferred]
    return {key for key in chosen if all(run.settings.get(key) in chosen[key] for run in inferred)}


def _remarks(runs: list[Result], title: str, common: Layer, recipes: dict[str, Layer]) -> dict[str, list[str]]:
    """The remarks on each run of one method: what was varied, and its recipe if there are several."""
    swept, keys = _swept_unrecorded(runs), list(dict.fromkeys(key for run in runs for key in run.settings))
    varied = {run.name: set(run.spec.origin.varied) | (swept if run.spec.origin.inferred else set()) for run in runs}
    own = {key for run in runs for key in run.spec.origin.own} - common.keys()
    decided = {
        run.name: {key: run.settings.get(key) if key in run.spec.origin.own else ... for key in own - varied[run.name]}
        for run in runs
    }
    retuned, remarks = _disputed(decided.values()), {}
    code, agent = _versions(runs, "algo", "code"), _versions(runs, "agent", "agent's code", "agent")
    weights = _versions(runs, "init", "weights", "init")
    for run in runs:
        shown = {key: run.settings.get(key) for key in keys if key in varied[run.name] - common.keys()}
        remarks[run.name] = [*as_assignments(shown), *code[run.name], *run.spec.origin.breaks]
        remarks[run.name] += agent[run.name] + weights[run.name]
        if retuned:
            recipe = {
                key: value for key in keys if key in retuned and (value := decided[run.name].get(key, ...)) is not ...
            }
            remarks[run.name].append(f"recipe {digest(recipe)}")
            recipes[f"{title}'s recipe {digest(recipe)}"] = recipe
    return remarks


def _titles(specs: list[StoredSpec]) -> list[str]:
    """One for each method or configuration. No two are equal, or their runs would be pooled."""
    titles = [spec.origin.configuration or spec.origin.title for spec in specs]
    distinct = []
    for spec, title in zip(specs, titles, strict=True):
        namesakes = [other for other, its in zip(specs, titles, strict=True) if its == title and other is not spec]
        if spec.origin.configuration:
            distinct.append(f"{title} [{spec.algo}]" if namesakes else title)
        else:
            is_taken = any(not other.origin.configuration for other in namesakes) and ":" in spec.algo
            distinct.append(spec.algo if is_taken else title)
    return distinct


def _tell_apart(runs: list[Result], tasks: dict[str, str], remarks: dict[str, list[str]]) -> None:
    """Adds `remarks` where runs would share a cell and still differ, as when a task's defaults were retuned."""
    settings = {run.name: learning_settings(run.settings) | run.spec.conditions._asdict() for run in runs}
    has_added = True
    # A new remark may give a run the label of yet other runs, so the cells are looked at again.
    while has_added:
        has_added = False
        for cell in _grouped(runs, lambda run: (tasks[run.name], *remarks[run.name])):
            unlike = _disputed(settings[run.name] for run in cell)
            for run in cell:
                extra = as_assignments({key: value for key, value in settings[run.name].items() if key in unlike})
                if new := [remark for remark in extra if remark not in remarks[run.name]]:
                    remarks[run.name] += new
                    has_added = True


def label(results: list[Result]) -> Labels:
    tasks, disputed = _task_labels(results), _disputed(learning_settings(result.settings) for result in results)
    common = {k: v for r in results for k, v in r.settings.items() if k in r.spec.origin.varied and k not in disputed}
    recipes: dict[str, Layer] = {}
    remarks: dict[str, list[str]] = {}
    methods: dict[str, str] = {}
    groups = _grouped(results, lambda result: (result.spec.algo, result.spec.origin.configuration))
    for runs, title in zip(groups, _titles([runs[-1].spec for runs in groups]), strict=True):
        # A configuration's name stands for whatever its runs have in common.
        alike = runs[0].settings.keys() - _disputed(run.settings for run in runs)
        unsaid = dict.fromkeys(alike) if runs[0].spec.origin.configuration else {}
        remarks |= _remarks(runs, title, common | unsaid, recipes)
        _tell_apart(runs, tasks, remarks)
        methods |= {run.name: _labelled(title, remarks[run.name]) for run in runs}
    return Labels(tasks, methods, common, recipes)
