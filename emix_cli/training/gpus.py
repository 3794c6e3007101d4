"""The one probe that decides whether a GPU can be used."""

import warnings

import torch

from emix_cli.base.errors import first_line


def why_unusable(number: int) -> str | None:
    """A device can be listed and still fail: its driver may be too old, or torch may have no code for it."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            if not torch.cuda.is_available():
                return first_line(warned[0].message) if warned else "torch can't start CUDA; the driver may be too old"
            (torch.ones(2, device=f"cuda:{number}") * 2).sum().item()
        except (RuntimeError, AssertionError) as error:
            return first_line(error)
    return None


def survey_gpus() -> dict[int, str | None]:
    """Each GPU that torch lists, with the reason why it can't be used."""
    return {number: why_unusable(number) for number in range(torch.cuda.device_count())}


def usable_gpus() -> list[int]:
    return [number for number, reason in survey_gpus().items() if reason is None]


def why_no_mps() -> str | None:
    if not torch.backends.mps.is_available():
        return "torch finds no Apple GPU"
    return f"it needs torch 2.8 or newer, not {torch.__version__}" if torch.__version__ < "2.8" else None
