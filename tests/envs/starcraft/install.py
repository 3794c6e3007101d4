"""A game folder with the right files in it."""

from pathlib import Path

from emix_cli.envs.battle.scenario.scenario import map_names
from emix_cli.envs.starcraft.installation import BINARY, SMACV2_MAP


def install_game(monkeypatch, program=""):
    """Each map file holds its map's name."""
    folder = Path("game").resolve()
    binary, maps = folder / "Versions" / "Base75689" / BINARY, folder / "Maps" / "SMAC_Maps"
    for parent in binary.parent, maps:
        parent.mkdir(parents=True)
    binary.write_text(program)
    binary.chmod(0o755)
    for name in *map_names(), SMACV2_MAP:
        (maps / f"{name}.SC2Map").write_text(name)
    monkeypatch.setenv("SC2PATH", str(folder))
    return folder
