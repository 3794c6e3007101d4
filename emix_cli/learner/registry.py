"""From a method's name to its class. Nothing is imported until a class is asked for."""

from typing import TYPE_CHECKING

from emix_cli.base.errors import UsageError, known_name
from emix_cli.plugins.imports import import_named, is_import_name

if TYPE_CHECKING:
    from emix_cli.methods.method import Method

# In the order of a report's columns. The first is the default.
BUILT_IN = {
    "emix": "emix_cli.methods.emix:Emix",
    "emix-grounded": "emix_cli.methods.grounded:GroundedEmix",
    "twinqmix": "emix_cli.methods.twinqmix:TwinQmix",
    "smirl-qmix": "emix_cli.methods.smirl_qmix:SmirlQmix",
    "qmix": "emix_cli.methods.qmix:Qmix",
    "vdn": "emix_cli.methods.vdn:Vdn",
    "iql": "emix_cli.methods.iql:Iql",
    "coma": "emix_cli.methods.coma:Coma",
    "qplex": "emix_cli.methods.qplex:Qplex",
    "mappo": "emix_cli.methods.mappo:Mappo",
    "ippo": "emix_cli.methods.ippo:Ippo",
    "pqn": "emix_cli.methods.pqn:Pqn",
    "happo": "emix_cli.methods.happo:Happo",
    "mat": "emix_cli.methods.mat:Mat",
    "bc": "emix_cli.methods.bc:Bc",
    "cql": "emix_cli.methods.cql:Cql",
    "icq": "emix_cli.methods.icq:Icq",
}
DEFAULT_METHOD = next(iter(BUILT_IN))


def method_name(algo: object) -> str:
    """A built-in method's own spelling, or MODULE:CLASS."""
    if isinstance(algo, type):
        named = f"{algo.__module__}:{algo.__qualname__}"
        if not is_import_name(named):
            raise UsageError(f"{algo.__name__} is defined inside a function, so no other process could import it")
        return next((name for name, place in BUILT_IN.items() if place == named), named)
    name = str(algo)
    module, colon, _ = name.rpartition(":")
    if module.endswith(".py") or name.endswith(".py") or (colon and not is_import_name(name)):
        raise UsageError(f"write a method as MODULE:CLASS, as in mine:MyMethod for ./mine.py, not {name!r}")
    return name if colon else known_name("method", name, BUILT_IN)


def load_method(algo: str) -> "type[Method]":
    """This runs the code that `algo` names, so it must come from the user, not from something stored."""
    from emix_cli.learner.declarations import refuse_malformed
    from emix_cli.methods.method import Method

    method = import_named(BUILT_IN.get(algo, algo))
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise UsageError(f"{algo} is not a subclass of emix_cli.Method")
    refuse_malformed(method)
    return method
