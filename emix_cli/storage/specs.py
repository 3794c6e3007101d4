"""Resolving a spec whose layers refer to stored things: files of earlier releases, datasets and checkpoints."""

from emix_cli.base.files import expanded
from emix_cli.base.pretrained import is_pretrained
from emix_cli.learner.registry import BUILT_IN, load_method
from emix_cli.spec.config_files import Configs
from emix_cli.spec.derived import Start
from emix_cli.spec.layers import resolve_spec
from emix_cli.spec.presets import Layer
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.migrations.records import upgraded_config


def _start_of(init: str, algo: str) -> Start | None:
    """None where the file is gone. A stored spec can then still be read, and a run is refused when it starts."""
    from emix_cli.learner.declarations import output_meaning
    from emix_cli.storage.checkpoint import load_checkpoint

    if not (is_pretrained(init) or expanded(init).exists()):
        return None
    checkpoint = load_checkpoint(expanded(init))
    author = checkpoint.spec.algo
    # Any other method is a stranger's code, which --init never imports.
    is_known = author in (algo, *BUILT_IN) and not checkpoint.imported
    is_alike = is_known and output_meaning(load_method(author)) == output_meaning(load_method(algo))
    return Start(checkpoint.spec.learner.agent, not is_alike, checkpoint.spec.learner.hidden_size)


def _task_of(dataset: str) -> Layer:
    from emix_cli.storage.dataset_reading import recorded_task

    return recorded_task(str(expanded(dataset)))


def resolve(config: Configs, *overrides: Layer, trust: bool = False) -> RunSpec:
    return resolve_spec(config, *overrides, trust=trust, upgrade=upgraded_config, start_of=_start_of, task_of=_task_of)
