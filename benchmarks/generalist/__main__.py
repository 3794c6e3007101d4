"""Rebuilding the checkpoint `pretrained:generalist`, and measuring it.

python -m benchmarks.generalist teachers FOLDER
python -m benchmarks.generalist student FOLDER
python -m benchmarks.generalist score FOLDER
"""

import argparse
import json
from pathlib import Path

import emix_cli
from benchmarks.generalist.curriculum import FINE_TUNED, HELD_OUT
from benchmarks.generalist.student import HIDDEN_SIZE, PHASES, new_network, teach
from benchmarks.generalist.teachers import train_teachers
from benchmarks.published.runs import RESULTS
from emix_cli.base.pretrained import FOLDER
from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.battle.scenario.scenario import battle_names
from emix_cli.storage.checkpoint import Checkpoint, load_checkpoint
from emix_cli.training.hardware import keep_freed_memory, use_threads

NAME, EPISODES, SCORING_SEED = "pretrained:generalist", 256, 1_000_000


def save(network, path):
    """As a run on all built-in battles. It holds only the agent, whose outputs are logits."""
    spec = emix_cli.make_spec(map="+".join(battle_names()), algo="mappo", hidden_size=HIDDEN_SIZE)
    spec = spec.model_copy(update={"origin": spec.origin.model_copy(update={"configuration": "Generalist"})})
    updates = sum(phase.updates for phase in PHASES)
    networks = {f"agent.{name}": weight.clone() for name, weight in network.state_dict().items()}
    Checkpoint(spec, spec.training_task.shapes(), networks, updates, SIMULATOR_VERSION, imported=True).save(path)


def student(folder):
    network = new_network()
    for number in range(len(PHASES)):
        teach(network, number, folder)
    save(network, FOLDER / "generalist.pt")


def _win_rate(checkpoint, name):
    return round(emix_cli.evaluate(checkpoint, EPISODES, SCORING_SEED, map=name).win_rate, 4)


def _fine_tuned(folder, name):
    """A default run, and one from the generalist with a fifth of its steps."""
    default = emix_cli.make_spec(map=name, threads=1)
    started = emix_cli.make_spec(map=name, threads=1, init=NAME, steps=default.learner.steps // 5)
    figures = {"steps": default.learner.steps}
    for key, spec in ("default", default), ("from_the_generalist", started):
        run = folder / f"{name}-{key}"
        figures[key] = _win_rate(run if run.exists() else emix_cli.train(spec, run), name)
    return figures


def score(folder):
    figures = {
        "digest": load_checkpoint(Path(NAME)).digest,
        "episodes": EPISODES,
        "win_rates": {name: _win_rate(NAME, name) for name in [*battle_names(), *HELD_OUT]},
        "fine_tuned": {name: _fine_tuned(folder, name) for name in FINE_TUNED},
    }
    (RESULTS / "generalist.json").write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    steps = {"teachers": train_teachers, "student": student, "score": score}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    use_threads(1)
    keep_freed_memory()
    steps[arguments.step](arguments.folder)
