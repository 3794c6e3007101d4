"""What import-linter's layers can't say."""

import ast
import inspect
from graphlib import TopologicalSorter

import grimp
import pytest

import emix_cli
from emix_cli.learner.registry import BUILT_IN, load_method


def test_no_module_imports_itself_through_others():
    """Imports for types and inside functions count. The package's own table of public names doesn't."""
    graph = grimp.build_graph("emix_cli", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules - {"emix_cli"}}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


@pytest.mark.parametrize("algo", BUILT_IN)
def test_a_built_in_method_uses_the_public_interface_and_its_own_networks_alone(algo):
    own_parts = {
        f"emix_cli.networks.{name}" for name in ("critics", "density", "mixers", "moments", "predictor", "surprise")
    } | {"emix_cli.methods.energy", "emix_cli.methods.mastery"}
    for node in ast.walk(ast.parse(inspect.getsource(inspect.getmodule(load_method(algo))))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("emix_cli") and node.module not in own_parts:
            assert node.module == "emix_cli" and {name.name for name in node.names} <= set(emix_cli.__all__)
        if isinstance(node, ast.Attribute):
            assert node.attr not in ("rows", "per_row") and (node.attr == "__init__" or not node.attr.startswith("_"))
