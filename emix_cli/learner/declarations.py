"""Reading what a method's class declares, before any method is built."""

from collections.abc import Container, Mapping
from typing import Any

from emix_cli.base.errors import UsageError
from emix_cli.methods.method import Method
from emix_cli.methods.settings import MethodSettings, ReplaySettings


def refuse_malformed(method: type[Method]) -> None:
    if not (isinstance(method.Settings, type) and issubclass(method.Settings, MethodSettings)):
        raise UsageError(f"{method.__name__}.Settings must extend its parent's, as in 'class Settings(Qmix.Settings)'")
    for parent in method.__mro__:
        if issubclass(parent, Method) and (
            lost := set(parent.Settings.model_fields) - set(method.Settings.model_fields)
        ):
            raise UsageError(f"{method.__name__}.Settings must extend {parent.__name__}.Settings; it lacks {min(lost)}")
        sections = vars(parent).get("defaults", {})
        if not all(key in ("all", "fast", "paper", "wide") and isinstance(sections[key], dict) for key in sections):
            raise UsageError(f"{parent.__name__}.defaults must hold a dict under 'all', 'fast', 'paper' or 'wide'")
    if not method.on_policy and not issubclass(method.Settings, ReplaySettings):
        raise UsageError(f"{method.__name__} is off-policy, so its Settings must extend emix_cli.ReplaySettings")


def own_title(method: type[Method]) -> str:
    return str(vars(method).get("title", method.__name__))


def own_defaults(
    method: type[Method],
    preset: str,
    task_and_agent: tuple[Any, str] | None = None,
    recipes: Mapping[str, dict[str, Any]] = {},
) -> dict[str, Any]:
    """From its fields, its `defaults`, any of the `recipes` by MODULE:CLASS, and its `defaults_for`.

    A subclass's win over its parents'.
    """
    values: dict[str, Any] = {}
    declared: dict[str, Any] = {}
    for parent in reversed(method.__mro__):
        if issubclass(parent, Method):
            fields = parent.Settings.model_fields.items()
            latest = {key: f.get_default(call_default_factory=True) for key, f in fields if not f.is_required()}
            # The common settings' own defaults lie under the preset's values.
            if parent is not Method:
                values |= {key: value for key, value in latest.items() if (key, value) not in declared.items()}
            declared |= latest
            for section in "all", preset:
                values |= vars(parent).get("defaults", {}).get(section, {})
            values |= recipes.get(f"{parent.__module__}:{parent.__qualname__}", {})
            if task_and_agent and "defaults_for" in vars(parent):
                values |= parent.defaults_for(preset, *task_and_agent)
    return values


def is_capturable(method: type[Method], own_code: Container[str]) -> bool:
    """An agent of the user's is part of the update, so only a method of theirs can vouch for it."""
    return bool(vars(method).get("capturable")) and ("algo" in own_code or "agent" not in own_code)


def gives_logits(method: type[Method]) -> bool:
    return method.on_policy if method.gives_logits is None else method.gives_logits


def output_meaning(method: type[Method]) -> str:
    """Methods read an agent's outputs alike if both take them for logits, or if they have the same mixer."""
    maker = getattr(method, "make_mixer", None)
    return "logits" if gives_logits(method) else f"{maker.__module__}:{maker.__qualname__}" if maker else "values"
