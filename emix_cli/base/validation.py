"""Reading YAML into frozen, validated models, with one-line errors."""

import re
import reprlib
from collections.abc import Hashable
from decimal import Decimal
from pathlib import Path
from typing import Any, Self, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from emix_cli.base.errors import UsageError, first_line, unknown_name

MAX_YAML_BYTES = 256 * 1024
MAX_YAML_DEPTH = 20
MAX_YAML_NODES = 50_000
# A surrogate of the lower kind stands for a byte of a file name that is not UTF-8.
_UNWRITABLE = re.compile("[\\x00\\ud800-\\udc7f\\udd00-\\udfff]")


class Settings(BaseModel):
    """Base of everything that a user writes: immutable, finite, and strict about keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _read_keys_and_plain_values(cls, values: Any) -> Any:
        if isinstance(values, dict):
            values = dict(values)
            for key, value in values.items():
                if key not in cls.model_fields:
                    if cls.model_config["extra"] == "forbid":
                        raise unknown_name("key", str(key), cls.model_fields)
                # Pydantic would take `true` for the number 1.
                elif isinstance(value, bool) and not _admits(bool, cls.model_fields[key].annotation):
                    raise ValueError(f"{key} can't be {str(value).lower()}")
                elif isinstance(value, str) and not _admits(str, cls.model_fields[key].annotation):
                    values[key] = read_count(value)
                elif isinstance(value, str) and _UNWRITABLE.search(value):
                    raise ValueError(f"{key} has a NUL or half of a Unicode character")
        return values

    @classmethod
    def checked(cls, values: Any, source: str | Path | None = None) -> Self:
        """Validate `values`, naming the first fault and where it came from."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            prefix = f"{source}: " if source else ""
            raise UsageError(prefix + _describe(error.errors()[0])) from None


def _admits(wanted: type, kind: Any) -> bool:
    return kind in (wanted, Any) or isinstance(kind, wanted) or any(_admits(wanted, part) for part in get_args(kind))


def read_count(value: Any) -> Any:
    """A number as emix prints it, such as 600k, 1.5M or 250,000; or as 2e6. Anything else is given back."""
    pattern = r"([0-9]{1,18}(?:\.[0-9]{1,9})?(?:[eE]\+?[0-9]{1,2})?|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,5}) ?([kKmM]?)"
    if not (isinstance(value, str) and (match := re.fullmatch(pattern, value.strip()))):
        return value
    number = Decimal(match[1].replace(",", "")) * {"": 1, "k": 10**3, "m": 10**6}[match[2].lower()]
    return int(number) if number == int(number) else float(number)


def _describe(fault: ErrorDetails) -> str:
    place = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "value_error":
        message = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        message = "this key is required"
    else:
        message = f"{fault['msg'][0].lower()}{fault['msg'][1:]}, not {reprlib.repr(fault['input'])}"
    return f"{place}: {message}" if place else message


class _Loader(yaml.SafeLoader):
    """YAML that reads `5e-4` as a number and `010` as ten, and refuses a key with two values."""

    def scan_to_next_token(self) -> None:
        """YAML allows tabs inside brackets, where JSON puts them, but PyYAML doesn't."""
        super().scan_to_next_token()
        while self.flow_level and self.peek() == "\t":
            self.forward()
            super().scan_to_next_token()

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen: dict[str, Any] = {}
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            # PyMARL's own files repeat some keys, with equal values.
            content = value.tag, value.value
            if isinstance(key, yaml.ScalarNode) and seen.setdefault(key.value, content) != content:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Quotes any text that `_Loader` would take for a number."""


yaml.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"^[-+]?[0-9][0-9_]*\.?[0-9]*[eE][-+]?[0-9]+$"),
    list("-+0123456789"),
    _Loader,
    _Dumper,
)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def _refuse_explosive(text: str | bytes) -> None:
    """Count what the document would expand to, aliases included, without building it."""
    total = 0
    open_collections: list[tuple[str | None, int]] = []
    anchor_sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            total += anchor_sizes.get(event.anchor, MAX_YAML_NODES)
        elif isinstance(event, yaml.ScalarEvent):
            if _UNWRITABLE.search(event.value):
                raise yaml.MarkedYAMLError(problem="a value has a NUL or half of a Unicode character")
            total += 1
            anchor_sizes[event.anchor] = 1
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            anchor_sizes[anchor] = total - start
        if total > MAX_YAML_NODES or len(open_collections) > MAX_YAML_DEPTH:
            raise ValueError(
                f"it has an undefined alias, or expands past {MAX_YAML_NODES:,} values or {MAX_YAML_DEPTH} levels"
            )


def refuse_sprawling(content: Any) -> None:
    """The same limits, for data from a pickle, whose parts can be shared or circular."""
    waiting, total = [(content, 0)], 0
    while waiting:
        value, depth = waiting.pop()
        if isinstance(value, dict | list | tuple | set):
            total += len(value)
            if total > MAX_YAML_NODES or depth > MAX_YAML_DEPTH:
                raise UsageError(f"it expands past {MAX_YAML_NODES:,} values or {MAX_YAML_DEPTH} levels")
            waiting += [(part, depth + 1) for part in (value.items() if isinstance(value, dict) else value)]


def parse_yaml(text: str | bytes, source: str | Path) -> Any:
    try:
        _refuse_explosive(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        has_hard_space = error.problem_mark and "\N{NO-BREAK SPACE}" in (error.problem_mark.buffer or "")
        hint = "; it has a no-break space, as text pasted from a web page may" if has_hard_space else ""
        raise UsageError(f"{source}{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{source}: can't be read as YAML: {first_line(error)}") from None
    except (LookupError, AttributeError, TypeError, OverflowError):
        raise UsageError(f"{source}: can't be read as YAML: a value doesn't fit its !! tag") from None


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML or JSON file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_YAML_BYTES + 1)
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    except ValueError:
        raise UsageError(f"the name {str(path)!r} has a NUL character") from None
    if len(content) > MAX_YAML_BYTES:
        raise UsageError(f"{path} is over the limit of {MAX_YAML_BYTES // 1024} KiB")
    values = parse_yaml(content, path)
    if not isinstance(values, dict):
        raise UsageError(f"{path} must hold 'key: value' lines")
    return values


def dump_yaml(values: dict[str, Any]) -> bytes:
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True).encode()
