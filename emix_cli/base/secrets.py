"""Secrets among the settings. A setting holds only a reference to one, and its value lies in an environment variable.

A value that looks like a secret is refused, and never hidden, so a wrong guess changes no result.
"""

import hashlib
import os
import re
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from pydantic import BaseModel

from emix_cli.base.errors import UsageError, command
from emix_cli.base.redaction import HIDDEN, remember_secret

HIDDEN_NUMBER, LEAST_SECRET_NUMBER = "<secret number>", 10_000
NOT_SECRET = "not_secret"
# These name code, files and battles, which may be called anything.
_NEVER_SECRET = (
    *(NOT_SECRET, "origin", "algo", "agent", "env", "init", "dataset", "map", "scenario"),
    *("opponent", "teammates", "attack"),
)
_REFERENCE = re.compile(r"<secret(?P<number> number)?( (?P<digest>[0-9a-f]{6}))?>")
_PASSWORD = re.compile(r"(^|_)(password|passwd|passphrase|passcode|pwd|pin_code)$")
_SECRET = re.compile(
    r"(^|_)(secrets?|credentials?|auth|authorization|bearer|cookies?|dsn|apikey|(api|access|auth)token|webhook(_url)?"
    r"|(db|user|admin|smtp)_pass|jwt|(api|access|account|secret|private|licen[cs]e|auth|app|client|service|session|signing"
    r"|subscription)_?keys?(_id)?)$|(?<![be]os_)(?<!pad_)(?<!unk_)(?<!mask_)(?<!stop_)(?<![a-z])token$"
)
# Most names that end in "key" only pick an entry of a dict, so there the value has to look drawn at random too.
_RANDOM_TEXT = re.compile(r"(?!.*-v\d+$)(?=.*\d)(?=.*[A-Za-z])[\w+/=.-]{20,}")
_IN_ANY_TEXT = re.compile(
    r"(?<![\w-])(sk-|[sr]k_live_|hf_(?=[A-Za-z0-9]{12})|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza|eyJ|Bearer )"
    r"[\w.=-]{12}|://(?!git@)[^/\s]+@|://[^/:\s]*:[^\s@]+@|^[\w.-]+[:/][^\s@/]+@[\w.(]|PRIVATE KEY-----"
    r"|[?&](key|sig|[\w-]{0,12}[Ss]ignature)=|hooks\.slack\.com/|/api/webhooks/"
)
# Connection strings, addresses, headers, command lines and JSON all name their parts.
_NAMED_PART = re.compile(r"""(?<![\w-])([\w-]{1,64})["']?\s*[=:]\s*["']?(?=([^\s"'&;,]+))|--([\w-]{1,64})\s+(\S+)""")

Place = tuple[str, ...]
Model = TypeVar("Model", bound=BaseModel)


def _in_snake_case(name: object) -> str:
    return re.sub(r"\W+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))).lower()


def _mapped(change: Callable[[Any, Place], Any], value: Any, place: Place = ()) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(change, part, (*place, *str(key).split("."))) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(change, part, (*place, str(number))) for number, part in enumerate(value)]
    return change(value, place)


def _has_a_secrets_name(value: Any, place: Place) -> bool:
    names = [_in_snake_case(name) for name in place if not name.isdecimal()]
    is_password, is_secret = any(map(_PASSWORD.search, names)), any(map(_SECRET.search, names))
    if type(value) is int:
        # A small number under such a name is more likely a part of the task.
        return is_password or (is_secret and value >= LEAST_SECRET_NUMBER)
    is_key = bool(names) and names[-1].rpartition("_")[2] == "key" and bool(_RANDOM_TEXT.fullmatch(str(value)))
    return isinstance(value, str) and bool(value) and (is_password or is_secret or is_key)


def _looks_secret(value: Any, place: Place, ordinary: Collection[str]) -> bool:
    if any(".".join(place[:end]) in (*_NEVER_SECRET, *ordinary) for end in range(1, len(place) + 1)):
        return False
    if not isinstance(value, str):
        return _has_a_secrets_name(value, place)
    if _REFERENCE.search(value):
        return False
    parts = ((part[1] or part[3], (part[0] or part[2],)) for part in _NAMED_PART.findall(value))
    return bool(_IN_ANY_TEXT.search(value)) or any(_has_a_secrets_name(*each) for each in ((value, place), *parts))


def _variable(place: Place) -> str:
    """The prefix keeps a stranger's file from reading any other variable."""
    return "_".join(["emix_secret", *map(_in_snake_case, place[place[0] == "env_args" :])]).upper()


def keys_named(not_secret: Any) -> list[str]:
    """The setting `not_secret`, however it is written: as one key, as several with commas, or as a list."""
    if isinstance(not_secret, list | tuple):
        return sorted({key for part in not_secret for key in keys_named(part)})
    return [] if not_secret is None else sorted({key.strip() for key in str(not_secret).split(",")} - {""})


def refuse_literal_secrets(*layers: dict[str, Any]) -> None:
    """This comes before any other check, whose message could show the value."""
    ordinary = keys_named([layer.get(NOT_SECRET) for layer in layers])

    def check(value: Any, place: Place) -> None:
        if _looks_secret(value, place, ordinary):
            key, reference = ".".join(place), HIDDEN_NUMBER if type(value) is int else HIDDEN
            # No flag reaches into a list.
            marked = re.sub(r"\.\d+(\..*)?$", "", key)
            safely, plainly = (command("--set", word)[5:] for word in (f"{key}={reference}", f"{NOT_SECRET}={marked}"))
            safely = safely if marked == key else f"{reference} in its place"
            raise UsageError(
                f"{key} looks like a secret, and emix stores every setting. If it is one, put its value in the "
                f"environment variable {_variable(place)}, and write {safely}. If it is not, add {plainly}"
            )

    for layer in layers:
        _mapped(check, layer)


def with_references(stored: dict[str, Any]) -> dict[str, Any]:
    """For a stored spec that holds a secret: this process can use it, and writes it to no new file.

    Each reference has a digest of its value, so that runs with different values stay apart.
    """
    ordinary = keys_named(stored.get(NOT_SECRET))

    def refer(value: Any, place: Place) -> Any:
        # A method's own setting may allow only numbers or certain words, and would then refuse a reference.
        is_typed = place[0] != "env_args" and (not isinstance(value, str) or value.replace("_", "").isalpha())
        if is_typed or not _looks_secret(value, place, ordinary):
            return value
        digest = hashlib.sha256(ascii(value).encode()).hexdigest()[:6]
        # Worker processes inherit it.
        os.environ[_variable((digest,))] = str(value)
        return f"<secret{' number' * (type(value) is int)} {digest}>"

    return dict(_mapped(refer, stored))


def _revealed_leaf(value: Any, place: Place) -> Any:
    if not (isinstance(value, str) and (reference := _REFERENCE.search(value))):
        return value
    stored = os.environ.get(_variable((reference["digest"],))) if reference["digest"] else None
    if (text := os.environ.get(variable := _variable(place), stored)) is None:
        raise UsageError(f"{'.'.join(place)} is a secret; put its value in the environment variable {variable}")
    remember_secret(text)
    return int(text) if reference["number"] and text.isdecimal() else text


def revealed(settings: dict[str, Any]) -> dict[str, Any]:
    """With the value of each reference. From now on, those values are struck from every message."""
    return dict(_mapped(_revealed_leaf, settings))


def revealed_model(settings: Model) -> Model:
    values = settings.model_dump(mode="json")
    return settings if (whole := revealed(values)) == values else settings.model_validate(whole)
