"""What is installed here and what is missing."""

import platform
import time
from importlib.metadata import version

from emix_cli import __version__
from emix_cli.base.errors import named_cause
from emix_cli.envs.battle.scenario.scenario import map_names
from emix_cli.envs.starcraft.installation import SMACV2_MAP, Finding, check_game, check_maps, check_smac
from emix_cli.plugins.imports import is_installed

# Each extra's import name, and what it is for.
EXTRAS = {
    "mpe": ("mpe2", "the particle world"),
    "lbforaging": ("lbforaging", "Level-Based Foraging"),
    "rware": ("rware", "the Multi-Robot Warehouse"),
    "tensorboard": ("tensorboardX", "--tensorboard"),
    "wandb": ("wandb", "--wandb"),
    "datasets": ("h5py", "emix collect"),
    "tune": ("optuna", "emix tune"),
    "slurm": ("submitit", "--launcher slurm"),
    "mp4": ("imageio_ffmpeg", ".mp4 replays"),
}


def _check_torch() -> Finding:
    try:
        import torch
    except (ImportError, OSError) as error:
        return Finding("torch", f"can't be imported: {error}", "pip install --force-reinstall torch")
    from emix_cli.training.gpus import survey_gpus, why_no_mps

    gpus = survey_gpus()
    devices = ["cpu", *(f"cuda:{n} ({torch.cuda.get_device_name(n)})" for n in gpus if not gpus[n])]
    devices += ["mps"] if not why_no_mps() else []
    unused = "".join(f"; cuda:{number} is not used: {reason}" for number, reason in gpus.items() if reason)
    return Finding("torch", f"{torch.__version__}; devices: {', '.join(devices)}{unused}")


def _check_kernels(most_threads: int | None) -> Finding:
    """Play and learn for a moment, which compiles and caches whatever a run would."""
    started = time.monotonic()
    try:
        import numba
        import torch

        from emix_cli.spec.layers import resolve_spec
        from emix_cli.training.first_run import compile_on_two_cores
        from emix_cli.training.hardware import use_threads
        from emix_cli.training.trainer import Trainer

        spec = resolve_spec(None, {"map": "so_many_baneling", "batch_episodes": 1})
        env = spec.task.open(1)
        if use_threads(most_threads) > 1:
            compile_on_two_cores(env, "gru")
        trainer = Trainer(spec, env, torch.device("cpu"))
        while not trainer.updates:
            trainer.play_and_learn()
    except Exception as error:
        remedy = "pip install --force-reinstall numba; set NUMBA_CACHE_DIR to a writable folder"
        return Finding("kernels", named_cause(error), remedy)
    threads = f"up to {numba.config.NUMBA_NUM_THREADS} threads"
    return Finding("kernels", f"numba {numba.__version__}; ready in {time.monotonic() - started:.1f} s; {threads}")


def essentials(threads: int | None = None) -> list[Finding]:
    return [
        Finding("emix", f"{__version__} on Python {platform.python_version()}"),
        _check_torch(),
        _check_kernels(threads),
    ]


def optionals() -> list[Finding]:
    findings = [check_smac(), check_game(), check_maps(map_names())]
    findings += check_smac("smacv2"), check_maps([SMACV2_MAP], "smacv2")
    for extra, (module, purpose) in EXTRAS.items():
        if is_installed(module):
            findings.append(Finding(f"{extra} extra", f"{module} {version(module)}, for {purpose}"))
        else:
            findings.append(Finding(f"{extra} extra", f"not installed; it is for {purpose}", f"pip install {module}"))
    return findings
