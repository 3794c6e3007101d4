"""What a run is made from besides its settings: the user's code, and the weights that it starts with."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from emix_cli.errors import UsageError
from emix_cli.files import expanded
from emix_cli.sources import code_digest
from emix_cli.spec.origin import has_changed_code
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import find_checkpoint


def _digest_of(key: str, name: str) -> str:
    if key != "init":
        return code_digest(name)
    from emix_cli.storage.checkpoint import load_checkpoint

    return load_checkpoint(Path(name)).digest


def with_ingredients(spec: RunSpec, digest_of: Callable[[str, str], str] = _digest_of) -> RunSpec:
    """With a digest of each of them in its origin, as they are now."""
    init = str(find_checkpoint(expanded(spec.init)).resolve()) if spec.init else None
    names = spec.own_code | {"env": spec.env, "init": init}
    made_from = {key: digest_of(key, name) for key, name in names.items() if name}
    return spec.model_copy(update={"init": init, "origin": spec.origin.model_copy(update={"made_from": made_from})})


def all_with_ingredients(specs: list[RunSpec]) -> list[RunSpec]:
    """Each file is read once."""
    digest_of = cache(_digest_of)
    return [with_ingredients(spec, digest_of) for spec in specs]


def refuse_changed_code(spec: RunSpec) -> None:
    for key, name in (*spec.own_code.items(), ("env", spec.env)):
        if name and has_changed_code(spec.origin, key, name):
            raise UsageError(
                f"the code of {name} has changed since this run began, in its file or in one that it imports; "
                "put the code back, or start a new run, which --init can give this one's weights"
            )
