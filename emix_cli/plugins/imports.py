"""Importing what a user names as MODULE:NAME."""

import importlib.util
import pkgutil
import re
import sys
import traceback
from pathlib import Path
from typing import Any

from emix_cli.base.errors import UsageError

# How the ids of each library's own environments start.
_REGISTERED = {"lbforaging": "Foraging", "rware": "rware-", "smaclite": "smaclite/", "highway_env": ""}
_FACTORIES = re.compile(r"(mpe2|pettingzoo\.[a-z]+)\.[a-z_0-9]+_v[0-9]+:parallel_env")


def is_import_name(name: str) -> bool:
    return name.count(":") == 1 and all(map(str.isidentifier, name.replace(":", ".").split(".")))


def is_registered_name(name: str) -> bool:
    """Gymnasium's MODULE:ID, as in rware:rware-tiny-2ag-v2."""
    module, _, key = name.partition(":")
    return is_import_name(f"{module}:make") and "-" in key and bool(re.fullmatch(r"[\w./-]+", key))


def is_supported_env(name: str) -> bool:
    """Whether it is an environment of a library that emix supports, rather than any other function there."""
    module, _, key = name.partition(":")
    is_registered = module in _REGISTERED and (
        not key or (is_registered_name(name) and key.startswith(_REGISTERED[module]))
    )
    return is_registered or bool(_FACTORIES.fullmatch(name))


def describe_exception(error: BaseException) -> str:
    """One line, with the place where it was raised."""
    cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
    if isinstance(error, SyntaxError):
        return cause
    where = traceback.extract_tb(error.__traceback__)[-1]
    return f"{cause} ({Path(where.filename).name}:{where.lineno})"


def import_named(name: str) -> Any:
    """The working folder is searched last, and only for the user's own code, since it may hold a stranger's files."""
    if "" not in sys.path and not (name.startswith("emix_cli.") or is_supported_env(name)):
        sys.path.append("")
    # In a notebook, the file may be newer than Python's listing of its folder.
    importlib.invalidate_caches()
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise UsageError(f"can't import {name}: {error}") from None
    except Exception as error:
        raise UsageError(f"can't import {name}: {describe_exception(error)}") from None


def is_installed(package: str) -> bool:
    """A mere folder of that name, such as the ./wandb that its client makes, has no origin."""
    return bool(getattr(importlib.util.find_spec(package), "origin", None))


def require_extra(user: str, extra: str, package: str) -> None:
    if not is_installed(package):
        raise UsageError(f"{user} needs the {extra} extra: pip install {package}")
