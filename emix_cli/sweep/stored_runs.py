"""The runs that a sweep's folder holds already. A run is known by what it stores, not by its folder's name."""

from pathlib import Path

from emix_cli.base.errors import DamagedFile, UsageError
from emix_cli.spec.origin import Origin, is_same_recipe, learning_settings
from emix_cli.spec.presets import Layer, digest
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import sound_snapshot, stored_spec
from emix_cli.storage.summary import Summary, stored_summary


def sound_summary(folder: RunFolder) -> Summary | None:
    try:
        return stored_summary(folder)
    except DamagedFile:
        return None


def spec_in(folder: RunFolder) -> Layer | None:
    summary = sound_summary(folder)
    has_spec = folder.spec.exists() or "spec" in sound_snapshot(folder) if not summary else False
    spec = summary.spec if summary else stored_spec(folder) if has_spec else None
    if spec is not None:
        Origin.checked(spec["origin"], folder.path)
    return spec


class StoredRuns:
    def __init__(self, out: Path) -> None:
        self.out = out
        self._listings: dict[tuple[Path, str], dict[Path, Layer]] = {}

    def _spec_at(self, place: Path) -> Layer | None:
        return spec_in(RunFolder(self.out / place))

    def _readable_specs(self, folder: Path, pattern: str) -> dict[Path, Layer]:
        """As they were when first asked for. Another run's damaged file is no reason to stop this one."""
        if (folder, pattern) in self._listings:
            return self._listings[folder, pattern]
        specs = self._listings[folder, pattern] = {}
        for path in sorted((self.out / folder).glob(pattern)):
            try:
                if path.is_dir() and (spec := self._spec_at(path.relative_to(self.out))):
                    specs[path.relative_to(self.out)] = spec
            except UsageError:
                continue
        return specs

    def place_for(self, spec: RunSpec, wanted: Path) -> tuple[Path, bool]:
        """Where this very run is; else `wanted`; else, if that is another recipe's, a place beside it, and True."""
        flat, task, cell = spec.flat(), wanted.parent.parent, wanted.parent

        def is_this_run(stored: Layer | None) -> bool:
            return stored is not None and stored.get("seed") == spec.seed and is_same_recipe(flat, stored)

        if is_this_run(self._spec_at(wanted)):
            return wanted, False
        for place, stored in self._readable_specs(task, f"*/{wanted.name}").items():
            if is_this_run(stored):
                return place, False
        seeds = self._readable_specs(cell, "seed*")
        if wanted not in seeds and (not seeds or any(is_same_recipe(flat, other) for other in seeds.values())):
            return wanted, False
        beside = (
            task
            / f"{cell.name}-{digest([spec.origin.recipe, learning_settings(flat), *spec.origin.made_from.values()])}"
            / wanted.name
        )
        if (other := self._spec_at(beside)) and not is_this_run(other):
            raise UsageError(f"{self.out / beside} holds a run with other settings; choose another --out")
        return beside, True
