"""The user's own names for a report's methods and tasks, and their order."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from emix_cli.base.errors import UsageError, unknown_name
from emix_cli.report.grids import Cell, ScoreGrid
from emix_cli.report.remarks import Remarked


def _aliases(label: str, cell: Cell, is_method: bool) -> list[str]:
    """The whole label, and then the names that leave its remarks open."""
    main = label.main if isinstance(label, Remarked) else label
    is_plain_method = is_method and not cell.spec.origin.configuration
    return [label, main, *([cell.spec.algo] if is_plain_method else [])]


def _everything_named(grids: Iterable[ScoreGrid]) -> list[list[str]]:
    return [_aliases(place[n], cell, n == 1) for grid in grids for place, cell in grid.cells.items() for n in (0, 1)]


def _split(text: str, known: list[str]) -> tuple[str, str]:
    """A label may hold an equals sign itself, as in EMIX (beta=0.1)."""
    fitting = [name for name in known if text.lower().startswith(f"{name.lower()}=")]
    if "=" not in text:
        raise UsageError(f"--name takes OLD=NEW, not {text!r}")
    if not fitting:
        raise unknown_name("method or task", text.rpartition("=")[0], known)
    old = max(fitting, key=len)
    if not (new := text[len(old) + 1 :].strip()):
        raise UsageError(f"--name gives {old} no new name")
    return old.lower(), new


def _renamed(label: str, cell: Cell, is_method: bool, names: dict[str, str]) -> str:
    whole, *others = (alias.lower() for alias in _aliases(label, cell, is_method))
    if whole in names:
        return Remarked(names[whole])
    new = next((names[alias] for alias in others if alias in names), None)
    return label if new is None else Remarked(new, getattr(label, "remark", ""))


def _ranks(text: str, aliases: list[list[str]]) -> list[str]:
    """A label may hold a comma itself, so the longest name that fits is taken each time."""
    known, rest, order = [name for each in aliases for name in each], text.strip(), list[str]()
    while rest:
        fitting = [name for name in known if f"{rest},".lower().replace(" ,", ",").startswith(f"{name.lower()},")]
        if not fitting:
            raise unknown_name("method or task", rest.partition(",")[0], known)
        order.append(max(fitting, key=len).lower())
        rest = rest[len(order[-1]) :].lstrip(", ")
    return order


def presented(grids: list[ScoreGrid], assignments: Sequence[str], order: str) -> list[ScoreGrid]:
    known = [name for aliases in _everything_named(grids) for name in aliases]
    names, shown, aliases = dict(_split(text, known) for text in assignments), [], dict[str, list[str]]()
    for grid in grids:
        cells, olds = {}, dict[tuple[int, str], str]()
        for place, cell in grid.cells.items():
            task, method = renamed = [_renamed(label, cell, n == 1, names) for n, label in enumerate(place)]
            cells[task, method] = cell
            for n, (old, new) in enumerate(zip(place, renamed, strict=True)):
                if olds.setdefault((n, new), old) != old:
                    raise UsageError(f"--name would call both {olds[n, new]} and {old} {new}")
                aliases[new] = [*_aliases(new, cell, False), *_aliases(old, cell, n == 1), *[cell.spec.algo] * n]
        shown.append(replace(grid, cells=cells))
    wanted = _ranks(order, list(aliases.values()))
    ranks = {
        label: min((wanted.index(name) for name in map(str.lower, own) if name in wanted), default=len(wanted))
        for label, own in aliases.items()
    }
    return [replace(grid, ranks=ranks) for grid in shown]
