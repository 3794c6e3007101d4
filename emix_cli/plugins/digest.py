"""A digest of the user's code behind a MODULE:NAME, which comments, docstrings and formatting don't change."""

import ast
import dis
import hashlib
import importlib.util
import inspect
import json
import re
import site
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from itertools import groupby
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from emix_cli.plugins.imports import is_supported_env

DIGITS = 12
SECONDS_TO_IMPORT = 120
_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
# With any of these, code can reach a definition without naming it.
_REFLECTION = {
    "globals",
    "locals",
    "vars",
    "eval",
    "exec",
    "modules",
    "__subclasses__",
    "__init_subclass__",
    "metaclass",
}

# The text of each imported file when it was first read, by the id of its spec, which is kept so that the id stays its.
_as_imported: dict[int, tuple[ModuleSpec, bytes]] = {}


@cache
def _library_folders() -> tuple[Path, ...]:
    folders = [
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(Path(__file__).parents[1]),
    ]
    return tuple(Path(folder).resolve() for folder in folders)


@cache
def _is_installed(file: str) -> bool:
    """An environment may borrow the libraries of another, as on a cluster."""
    path = Path(file).resolve()
    return "site-packages" in path.parts or any(map(path.is_relative_to, _library_folders()))


def is_users_module(name: str, method_module: str) -> bool:
    """Whether an imported module is the user's: it is not installed, or it is in the method's own package."""
    package, file = name.partition(".")[0], getattr(sys.modules.get(name), "__file__", None)
    if package in ("__main__", method_module.partition(".")[0]):
        return package != "emix_cli"
    return isinstance(file, str) and not _is_installed(file)


def _find(name: str, path: list[str]) -> ModuleSpec | None:
    """Without importing anything."""
    if isinstance(spec := getattr(sys.modules.get(name), "__spec__", None), ModuleSpec):
        return spec
    parent, _, last = name.rpartition(".")
    if not parent:
        with suppress(ImportError, ValueError):
            return importlib.util.find_spec(name) or PathFinder.find_spec(name, path)
        return None
    package = _find(parent, path)
    folders = package.submodule_search_locations if package else None
    return PathFinder.find_spec(last, list(folders)) if folders else None


def _text_of(name: str, spec: ModuleSpec) -> bytes:
    """A process goes on running what it imported, whatever becomes of the file."""
    if id(spec) not in _as_imported:
        text = Path(str(spec.origin)).read_bytes()
        if name not in sys.modules:
            return text
        _as_imported[id(spec)] = spec, text
    return _as_imported[id(spec)][1]


def _says_nothing(node: Any) -> bool:
    """A docstring, a `pass`, or the block that runs only when the file is a script."""
    if isinstance(node, ast.If):
        return not node.orelse and ast.unparse(node.test) == "__name__ == '__main__'"
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _sorted_imports(nodes: Iterator[Any]) -> list[Any]:
    """By the name that each binds, so that of two which bind one name the later stays the later."""
    imports = [
        (alias.asname or alias.name, getattr(node, "level", None), getattr(node, "module", None), alias.name)
        for node in nodes
        for alias in node.names
    ]
    return sorted(imports, key=lambda each: each[0])


def _plain(node: Any) -> Any:
    """Empty fields are left out, since each release of Python adds some."""
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.AST):
        return [type(node).__name__, {key: part for key, value in ast.iter_fields(node) if (part := _plain(value))}]
    if not isinstance(node, list):
        return node
    runs = groupby(
        (part for part in node if not _says_nothing(part)), lambda n: isinstance(n, ast.Import | ast.ImportFrom)
    )
    return [part for are_imports, run in runs for part in (_sorted_imports(run) if are_imports else map(_plain, run))]


def _statements(tree: ast.Module) -> list[ast.stmt]:
    return [node for node in tree.body if not _says_nothing(node)]


def _words(node: ast.AST) -> set[str]:
    """Every name in it, be that of a variable or an attribute, or within a string."""
    return set(re.findall(r"\w+", json.dumps(_plain(node), ensure_ascii=False)))


def _without_unused_definitions(tree: ast.Module, used: set[str]) -> ast.Module:
    """So that another method can be added to a file, or changed, and this one stays the same."""
    kept: list[ast.stmt] = []
    while fresh := [
        node
        for node in _statements(tree)
        if node not in kept and (not isinstance(node, _DEFINITIONS) or node.decorator_list or node.name in used)
    ]:
        kept += fresh
        used = used.union(*map(_words, fresh))
    return tree if used & _REFLECTION else ast.Module([node for node in tree.body if node in kept], [])


def _named_modules(tree: ast.Module, package: str) -> Iterator[str]:
    """Those that it imports anywhere, or names in a string, as an entry point does."""
    for node in (node for statement in _statements(tree) for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Constant) and (found := re.fullmatch(r"(\w[\w.]*):[\w./-]+", str(node.value))):
            yield found[1]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            for argument in node.args[:1]:
                yield from _modules_that_fit(argument, package)


def _modules_that_fit(argument: ast.expr, package: str) -> list[str]:
    """A name that is put together while the code runs, as f"rewards.{kind}" is, may be any module of that package."""
    start = next((str(node.value) for node in ast.walk(argument) if isinstance(node, ast.Constant)), "")
    start = package * start.startswith(".") + start
    if isinstance(argument, ast.Constant):
        return [start]
    parent = start.rpartition(".")[0]
    spec = _find(parent, [""]) if parent else None
    files = [file for folder in (spec and spec.submodule_search_locations) or () for file in Path(folder).glob("*.py")]
    return [f"{parent}.{file.stem}" for file in files]


def _path_after_importing(module: str) -> list[str]:
    """Only running a module shows which folders it adds to Python's path."""
    script = "import json, sys; sys.path = json.loads(sys.argv[1]); __import__(sys.argv[2]); "
    script += "print(); print(json.dumps(sys.path))"
    command = [sys.executable, "-P", "-c", script, json.dumps([*sys.path, ""]), module]
    with suppress(subprocess.SubprocessError, ValueError, IndexError):
        output = subprocess.run(command, capture_output=True, check=True, timeout=SECONDS_TO_IMPORT).stdout
        return list(json.loads(output.splitlines()[-1]))
    return [""]


class _Source(NamedTuple):
    file: Path
    text: bytes
    tree: ast.Module | str  # a compiled module has its digest here


def _read_modules(root: str, is_the_users: bool) -> dict[str, _Source]:
    """`root`, and each of the user's modules that it leads to.

    Only the user's own `root` is looked for in the working folder, which may hold a stranger's files.
    """
    importlib.invalidate_caches()
    modules: dict[str, _Source] = {}
    waiting, seen, path = [root], set[str](), [""] if is_the_users else []
    while waiting:
        if not (name := waiting.pop()) or name in seen:
            continue
        seen.add(name)
        package = name.partition(".")[0]
        top = _find(package, path)
        if package != root.partition(".")[0] and (not top or (top.origin and not _is_users_file(top))):
            continue
        waiting.append(name.rpartition(".")[0])
        if not (spec := _find(name, path)) or not spec.has_location or not Path(str(spec.origin)).is_file():
            continue
        if package != root.partition(".")[0] and not _is_users_file(spec):
            continue
        file, text = Path(str(spec.origin)), _text_of(name, spec)
        try:
            modules[name] = _Source(file, text, tree := ast.parse(text))
        except (SyntaxError, ValueError):
            modules[name] = _Source(file, text, hashlib.sha256(text).hexdigest())
            continue
        if path == [""] and root not in sys.modules and re.search(rb"sys\.path\b|addsitedir", text):
            path = _path_after_importing(root)
        waiting += _named_modules(tree, name if spec.submodule_search_locations else name.rpartition(".")[0])
    return modules


def _is_users_file(spec: ModuleSpec) -> bool:
    return spec.has_location and not _is_installed(str(spec.origin))


def _instructions(code: CodeType, names: set[str]) -> list[Any]:
    """Without what follows from the breaking of lines. The names that it reads are added to `names`."""
    names.update(code.co_names)
    return [
        [op.opname, _instructions(op.argval, names) if isinstance(op.argval, CodeType) else _live(op.argval, set())]
        for op in dis.get_instructions(code)
        if op.opname not in ("NOP", "EXTENDED_ARG") and op.opcode not in dis.hasjrel
    ] + [[op.opname for op in dis.get_instructions(code) if op.opname not in ("NOP", "EXTENDED_ARG")]]


def _live(value: Any, seen: set[int]) -> Any:
    """What a script or a notebook defines is read from memory. Its file, if it has one, also holds the experiment."""
    if isinstance(value, bool | int | float | str | bytes | None):
        return repr(value)
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if id(value) in seen:
        return None
    seen = seen | {id(value)}
    if isinstance(value, list | tuple | dict):
        return [_live(part, seen) for part in (value.items() if isinstance(value, dict) else value)]
    if isinstance(value, property | staticmethod | classmethod):
        return _live(value.fget if isinstance(value, property) else value.__func__, seen)
    module = value.__name__ if isinstance(value, ModuleType) else str(getattr(value, "__module__", ""))
    if module != "__main__":
        return code_digest(f"{module}:") if is_users_module(module, "__main__") else getattr(value, "__name__", None)
    if isinstance(value, type):
        members = {key: part for key, part in vars(value).items() if callable(part) or not key.startswith("__")}
        return _live([value.__bases__, members], seen)
    if not isinstance(function := inspect.unwrap(value), FunctionType):
        return _live([type(value), getattr(value, "__dict__", None)], seen)
    names: set[str] = set()
    instructions = _instructions(function.__code__, names)
    read = {name: function.__globals__[name] for name in sorted(names) if name in function.__globals__}
    return [instructions, _live([read, function.__defaults__, function.__kwdefaults__], seen)]


def source_files(name: str) -> dict[Path, bytes]:
    """The Python files behind MODULE:NAME, by their import paths. A script holds much else, and gives none."""
    root = name.partition(":")[0]
    return {
        Path(*module.split(".")[: None if source.file.stem == "__init__" else -1], source.file.name): source.text
        for module, source in (_read_modules(root, True) if root != "__main__" else {}).items()
        if source.file.suffix == ".py"
    }


def code_digest(name: str) -> str:
    """Of MODULE:NAME or MODULE:ID. It covers that module's package, and each module of the user's that they import."""
    root, _, attribute = name.partition(":")
    attribute = attribute.partition(".")[0]
    if root == "__main__":
        parts = _live(getattr(sys.modules[root], attribute, None), set())
    else:
        modules = {module: each.tree for module, each in _read_modules(root, not is_supported_env(name)).items()}
        trees = {module: tree for module, tree in modules.items() if isinstance(tree, ast.Module)}
        if root in trees and attribute.isidentifier():
            used = {attribute}.union(*(_words(tree) for module, tree in trees.items() if module != root))
            modules[root] = _without_unused_definitions(trees[root], used)
        # The root's own name is left out, so that its file can be renamed.
        parts = {"" if module == root else module: _plain(tree) for module, tree in modules.items()}
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:DIGITS]
