"""Keeping passwords and keys among the settings out of everything that is stored or shown."""

import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel

from emix_cli.errors import UsageError
from emix_cli.redaction import HIDDEN, remember_secret

HIDDEN_NUMBER, LEAST_SECRET_NUMBER = "<secret number>", 10_000
_PASSWORD = re.compile(r"(^|_)(password|passwd|passphrase|passcode|pwd|pin_code)$")
_SECRET = re.compile(
    r"(^|_)(secrets?|credentials?|auth|authorization|bearer|cookies?|dsn|apikey|(api|access|auth)token|webhook(_url)?"
    r"|(api|access|secret|private|licen[cs]e|auth|app|client|service|session|signing|subscription)_?keys?(_id)?)$"
    r"|(?<![be]os_)(?<!pad_)(?<!unk_)(?<!mask_)(?<!stop_)(?<![a-z])token$"
)
# Most names that end in "key" only pick an entry of a dict, so there the value has to look drawn at random too.
_RANDOM_TEXT = re.compile(r"(?!.*-v\d+$)(?=.*\d)(?=.*[A-Za-z])[\w+/=.-]{20,}")
_ISSUED_KEY = re.compile(r"(sk-|sk_live_|hf_|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza|Bearer )[\w.=-]{12,}")
_IN_ADDRESS = re.compile(
    r"(://[^/:@\s]*:)([^/\s]+)(?=@)|([?&;](?:\w*_)?(?:key|apikey|token|secret|password|pwd|sig))=([^&;#\s]+)", re.I
)

Place = tuple[str, ...]
Model = TypeVar("Model", bound=BaseModel)


def _in_snake_case(name: object) -> str:
    return re.sub(r"\W+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))).lower()


def _hidden_in_address(found: re.Match[str]) -> str:
    remember_secret(found[2] or found[4])
    return f"{found[1] or found[3] + '='}{HIDDEN}"


def _concealed_leaf(value: Any, place: Place) -> Any:
    names = [_in_snake_case(name) for name in place if not name.isdecimal()]
    is_password = any(map(_PASSWORD.search, names))
    is_secret = is_password or any(map(_SECRET.search, names))
    # A small number under such a name is more likely a part of the task.
    if type(value) is int and (is_password or (is_secret and value >= LEAST_SECRET_NUMBER)):
        remember_secret(str(value))
        return HIDDEN_NUMBER
    if not isinstance(value, str) or not value or value in (HIDDEN, HIDDEN_NUMBER):
        return value
    is_key = names and names[-1].rpartition("_")[2] == "key" and _RANDOM_TEXT.fullmatch(value)
    if is_secret or is_key or _ISSUED_KEY.fullmatch(value):
        remember_secret(value)
        return HIDDEN
    return _IN_ADDRESS.sub(_hidden_in_address, value)


def _mapped(change: Callable[[Any, Place], Any], value: Any, place: Place) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(change, part, (*place, str(key))) for key, part in value.items()}
    if isinstance(value, list):
        return [_mapped(change, part, (*place, str(number))) for number, part in enumerate(value)]
    return change(value, place)


def concealed(settings: dict[str, Any]) -> dict[str, Any]:
    """With a placeholder for each secret. From now on, those values are also struck from every message."""
    return dict(_mapped(_concealed_leaf, settings, ()))


def _variable(place: Place) -> str:
    """The prefix keeps a stranger's file from reading any other variable."""
    return "_".join(["emix_secret", *map(_in_snake_case, place[place[0] == "env_args" :])]).upper()


def _is_placeholder(value: Any) -> bool:
    return isinstance(value, str) and (HIDDEN in value or value == HIDDEN_NUMBER)


def _revealed_leaf(value: Any, place: Place) -> Any:
    if not _is_placeholder(value):
        return value
    if (text := os.environ.get(variable := _variable(place))) is None:
        raise UsageError(
            f"{'.'.join(place)} is a secret, which emix doesn't store; "
            f"give it again with --set, or in the environment variable {variable}"
        )
    remember_secret(text)
    return int(text) if value == HIDDEN_NUMBER and text.isdecimal() else text


def revealed(settings: dict[str, Any]) -> dict[str, Any]:
    """With each placeholder filled from the environment."""
    whole = dict(_mapped(_revealed_leaf, settings, ()))
    concealed(whole)
    return whole


def as_variables(settings: dict[str, Any]) -> dict[str, str]:
    """The environment variables from which another process can fill the placeholders."""
    variables = {}

    def keep(value: Any, place: Place) -> None:
        if _concealed_leaf(value, place) != value:
            variables[_variable(place)] = str(value)

    _mapped(keep, settings, ())
    return variables


def revealed_model(settings: Model) -> Model:
    values = settings.model_dump(mode="json")
    return settings if (whole := revealed(values)) == values else settings.model_validate(whole)
