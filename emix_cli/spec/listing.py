"""The settings of a method and a task, with their meanings and values, from the models that validate them."""

from typing import Any, NamedTuple

from pydantic import BaseModel

from emix_cli.envs.tasks import TASK_OPTIONS
from emix_cli.spec.run_spec import RunSpec

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


class Setting(NamedTuple):
    group: str
    key: str
    default: Any
    allowed: str
    meaning: str


def _allowed(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return ", or ".join(filter(None, map(_allowed, schema["anyOf"])))
    if "enum" in schema:
        return ", ".join(map(str, schema["enum"]))
    bounds = [f"{sign} {schema[name]:g}" for name, sign in _BOUNDS.items() if abs(schema.get(name, 10**12)) < 10**12]
    return ", ".join(bounds) or {"boolean": "true, false", "null": "null"}.get(schema.get("type", ""), "")


def _settings_of(group: str, model: BaseModel, prefix: str = "") -> list[Setting]:
    kind, values = type(model), model.model_dump(mode="json")
    schemas = kind.model_json_schema()["properties"]
    # A subclass that only changes a default keeps its parent's description.
    parents = [parent.model_fields for parent in reversed(kind.__mro__[:-2]) if issubclass(parent, BaseModel)]
    meanings = {key: field.description for fields in parents for key, field in fields.items() if field.description}
    return [Setting(group, prefix + key, values[key], _allowed(schemas[key]), meanings.get(key, "")) for key in values]


def list_settings(spec: RunSpec) -> list[Setting]:
    hidden = {"learner", "origin", "scenario", "scenarios", *(set(TASK_OPTIONS) - set(spec.task.options))}
    run = [setting for setting in _settings_of("The run", spec) if setting.key not in hidden]
    arguments = spec.task.checked_arguments
    task = _settings_of(spec.task.name, arguments, "env_args.") if arguments else []
    return [*_settings_of(spec.method_title, spec.learner), *run, *task]
