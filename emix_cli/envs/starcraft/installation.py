"""Whether the real game can be played here, and if not, what to do about it."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from emix_cli.base.errors import EmixError

# smac needs pygame, which has no wheel for a later Python.
INSTALL_SMAC = "with Python 3.11 to 3.13, run this in the emix checkout: pip install '.[sc2]'"
# Every SMACv2 scenario is played on it.
SMACV2_MAP = "32x32_flat"
# What emix's stand-in for the game calls itself.
STAND_IN = "emix's stand-in"
KNOWN_BUILDS = {"4.6.2": 69232, "4.10.0": 75689}
SIMULATED_BUILD = KNOWN_BUILDS["4.10.0"]
_FOLDERS_AND_BINARIES = {
    "win32": ("C:/Program Files (x86)/StarCraft II", "SC2_x64.exe"),
    "darwin": ("/Applications/StarCraft II", "SC2.app/Contents/MacOS/SC2"),
}
DEFAULT_FOLDER, BINARY = _FOLDERS_AND_BINARIES.get(sys.platform, ("~/StarCraftII", "SC2_x64"))


class Finding(NamedTuple):
    subject: str
    found: str
    remedy: str | None = None  # None when nothing is wrong


def check_smac(package: str = "smac") -> Finding:
    """Or smacv2."""
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        return Finding(package, "not installed", INSTALL_SMAC)
    folder = Path(spec.origin).parent
    if package == "smac" and not (folder / "env").is_dir():
        found = f"{folder} is PyPI's 'smac' (SMAC3), an unrelated AutoML package"
        return Finding(package, found, f"pip uninstall smac; then, {INSTALL_SMAC}")
    # In another process, since importing it changes global flags.
    probe = f"import sys; sys.path[:] = sys.argv[1:]; from {package}.env import StarCraft2Env"
    result = subprocess.run([sys.executable, "-c", probe, *sys.path], capture_output=True, text=True, errors="replace")
    if result.returncode and "escriptor" in result.stderr:
        return Finding(package, "can't be imported with this protobuf", "pip install protobuf==3.20.3")
    if result.returncode:
        cause = (result.stderr.strip().splitlines() or ["no message"])[-1]
        return Finding(package, f"can't be imported: {cause}", INSTALL_SMAC)
    return Finding(package, str(folder))


def game_folder() -> Path:
    return Path(os.environ.get("SC2PATH") or DEFAULT_FOLDER).expanduser()


def check_game(version: str | None = None) -> Finding:
    folder, subject = game_folder(), "StarCraft II"
    names = (path.name.removeprefix("Base") for path in (folder / "Versions").glob("Base*"))
    builds = sorted(int(name) for name in names if name.isdecimal())
    if not builds:
        remedy = "install StarCraft II 4.10 there, or set SC2PATH to its folder"
        return Finding(subject, f"no Versions/Base* folder in {folder}", remedy)
    build = KNOWN_BUILDS.get(version or "") or KNOWN_BUILDS.get(f"{version}.0") or builds[-1]
    binary = folder / "Versions" / f"Base{build}" / BINARY
    if build not in builds:
        return Finding(subject, f"{version} is not in {folder}", "install it, or leave env_args.game_version out")
    if not binary.is_file():
        return Finding(subject, f"{binary} is missing", "unpack or install the game again")
    if not os.access(binary, os.X_OK):
        return Finding(subject, f"{binary} is not executable", "give it execute permission with chmod +x")
    label = next((f", version {name}" for name, known in KNOWN_BUILDS.items() if known == build), "")
    return Finding(subject, f"{folder}: build {build}{label}")


def check_maps(names: list[str], package: str = "smac") -> Finding:
    folder, subject = game_folder() / "Maps" / "SMAC_Maps", "SMAC maps" if package == "smac" else "SMACv2 map"
    missing = [f"{name}.SC2Map" for name in names if not (folder / f"{name}.SC2Map").is_file()]
    if missing:
        which = missing[0] + (f" and {len(missing) - 1} more" if len(missing) > 1 else "")
        source = f"{package}/env/starcraft2/maps/SMAC_Maps from the oxwhirl/{package} repository"
        return Finding(subject, f"{which} not in {folder}", f"copy {source} into {folder.parent}")
    return Finding(subject, f"{len(names)} in {folder}")


def refuse_incomplete(map_name: str, is_v2: bool, version: str | None) -> None:
    package, file = ("smacv2", SMACV2_MAP) if is_v2 else ("smac", map_name)
    for finding in check_smac(package), check_game(version), check_maps([file], package):
        if finding.remedy:
            raise EmixError(f"--backend sc2 can't start. {finding.subject}: {finding.found}; {finding.remedy}")
