"""All that a method keeps besides its weights: saving it, putting it back, and noticing when it changes.

The classes, functions, networks, tensors and optimisers that it had when it was made are its fixtures. They are stored
by where they were found, and never by value.
"""

import collections
import pickle
import sys
from typing import Any, NamedTuple

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from emix_cli.base.errors import UsageError
from emix_cli.plugins.digest import is_users_module
from emix_cli.plugins.pickling import (
    HARMLESS,
    PACKAGES_OF_DATA,
    SCALARS,
    Reader,
    Unsavable,
    Writer,
    holds_a_secret,
    identity,
    is_code,
    named,
)
from emix_cli.plugins.variables import Variable, attribute_variables, variables_of_code


class Fingerprint(NamedTuple):
    """Equal for a value that has not changed, whatever has become of the numbers inside its tensors."""

    content: Any
    tensors: list[int]


class MethodState:
    """Made from a method that has just been built. It refuses one that holds something that can't be saved."""

    def __init__(self, method: nn.Module, optimiser_class: type) -> None:
        self._optimiser_classes = optimiser_class, torch.optim.Optimizer
        self._method, self._module = method, type(method).__module__
        self.fixtures: dict[str, Any] = {}
        self._keys: dict[object, str] = {}
        self._shared: dict[str, Variable] = {}
        self._loose_networks: dict[str, nn.Module] = {}  # which are kept in a list, say, and so are not registered
        self._find_fixtures()
        self._weight_names = set(method.state_dict())
        self._first_fingerprints = self.fingerprints()

    @property
    def device(self) -> torch.device:
        return next(self._method.parameters()).device

    def variables(self) -> dict[str, Variable]:
        variables = attribute_variables(self._method) | self._shared
        for key, network in self._loose_networks.items():
            variables |= attribute_variables(network, key)
        return variables

    def optimisers(self) -> list[Any]:
        """The method's own, wherever it keeps them."""
        return [fixture for fixture in self.fixtures.values() if isinstance(fixture, self._optimiser_classes)]

    def loose_tensors(self) -> dict[str, Tensor]:
        """The fixtures that `state_dict` leaves out."""
        tensors = {key: fixture for key, fixture in self.fixtures.items() if isinstance(fixture, Tensor)}
        for key, network in {"": self._method, **self._loose_networks}.items():
            tensors |= dict(network.named_parameters(key)) | dict(network.named_buffers(key))
        weights = {id(weight) for weight in self._method.state_dict(keep_vars=True).values()}
        return {key: tensor for key, tensor in tensors.items() if id(tensor) not in weights}

    def tensors(self) -> list[Tensor]:
        """Every one that it has now, but for those of its optimisers."""
        writer = Writer(self._key_of, lambda _: True)
        for variable in self.variables().values():
            if type(value := variable.get()) not in SCALARS:
                self._write(writer, "", value)
        found = *self._method.parameters(), *self._method.buffers(), *self.loose_tensors().values(), *writer.tensors
        return list({id(tensor): tensor for tensor in found}.values())

    def _key_of(self, value: Any) -> str | None:
        return self._keys.get(identity(value))

    def _add_fixture(self, key: str, value: Any) -> None:
        if identity(value) not in self._keys:
            self.fixtures[key], self._keys[identity(value)] = value, key

    def _find_fixtures(self) -> None:
        method = self._method
        for name, part in (*method.named_modules(), *method.named_parameters(), *method.named_buffers()):
            self._add_fixture(f"{name}#", part)
        waiting: collections.deque[tuple[str, Any]] = collections.deque(attribute_variables(method).items())
        for name, part in method.named_modules():
            hooks = *part._forward_pre_hooks.values(), *part._forward_hooks.values()
            waiting += [(f"{name}#code", code) for code in (type(part), *hooks)]
        read = set[int]()
        while waiting:
            place, item = waiting.popleft()
            if isinstance(item, Variable):
                waiting += self._look_through(place, item)
            elif id(item) not in read:
                read.add(id(item))
                waiting += variables_of_code(getattr(item, "__func__", item), self._module)

    def _look_through(self, place: str, variable: Variable) -> list[tuple[str, Any]]:
        """Note the variable's fixtures. Returns what they lead to."""
        found: list[tuple[str, Any]] = []
        if not variable.is_attribute and any(
            variable.owner is s.owner and variable.name == s.name for s in self._shared.values()
        ):
            return found

        def note(value: Any) -> str | None:
            is_fixture = isinstance(value, (nn.Module, Tensor, BaseModel, *self._optimiser_classes))
            is_fixture = is_fixture or is_code(value) or holds_a_secret(value)
            if is_fixture and identity(value) not in self._keys and not any(value is each for _, each in found):
                found.append((f"{place}#{len(found)}", value))
            return "" if is_fixture else None

        place += "'" * sum(key.rstrip("'") == place for key in self._shared)
        try:
            self._write(Writer(note, lambda _: True), place, variable.get())
        except UsageError:
            # What lies outside the method, such as a logger, is usually none of its state.
            if variable.is_attribute:
                raise
            return []
        if not variable.is_attribute:
            self._shared[place] = variable
        for key, value in list(found):
            self._add_fixture(key, value)
            if isinstance(value, nn.Module):
                self._loose_networks[key] = value
                for name, part in (*value.named_modules(prefix=key), *value.named_parameters(key)):
                    self._add_fixture(f"{name}#", part)
                found += attribute_variables(value, key).items()
            elif isinstance(value, BaseModel):
                self._add_fixture(f"{key} class", type(value))
        return found

    def may_name(self, code: Any) -> bool:
        """Whether a class or a function that the method comes by later can be stored under its name."""
        module, name = str(getattr(code, "__module__", "")), str(getattr(code, "__qualname__", ""))
        if HARMLESS.get(f"{module}:{name}") is code:
            return True
        is_users_method = any(is_users_module(type(part).__module__, self._module) for part in self._method.modules())
        is_data = isinstance(code, type) and module.startswith(PACKAGES_OF_DATA)
        is_known = is_users_method and (is_data or is_users_module(module, self._module))
        return is_known and module in sys.modules and named(module, name) is code

    def _write(self, writer: Writer, place: str, value: Any) -> bytes:
        try:
            return writer.bytes_of(value)
        except (Unsavable, pickle.PicklingError, TypeError, AttributeError, RecursionError, RuntimeError) as error:
            raise UsageError(
                f"{type(self._method).__name__} keeps something in {place} that can't be saved for resuming ({error}); "
                "keep numbers, text, arrays, tensors, generators of random numbers, or containers and objects of them"
            ) from None

    def fingerprint_of(self, place: str, variable: Variable) -> Fingerprint:
        if type(value := variable.get()) in SCALARS:
            return Fingerprint(repr(value), [])
        writer = Writer(self._key_of, self.may_name)
        return Fingerprint(self._write(writer, place, value), [id(tensor) for tensor in writer.tensors])

    def fingerprints(self) -> dict[str, Fingerprint]:
        return {place: self.fingerprint_of(place, variable) for place, variable in self.variables().items()}

    def _is_worth_saving(self, place: str, variable: Variable) -> bool:
        """What the user's own __init__ makes may differ each time. The rest is saved only once it has changed."""
        is_users = variable.is_attribute and is_users_module(type(variable.owner).__module__, self._module)
        return (is_users and variable.name not in ("shapes", "settings")) or self._has_changed(place, variable)

    def _has_changed(self, place: str, variable: Variable) -> bool:
        return self.fingerprint_of(place, variable) != self._first_fingerprints.get(place)

    def take_changes_of(self, other: "MethodState", first_tensors: dict[str, Tensor]) -> None:
        """From the same method on another task: what training changed, but nothing that follows from the task."""
        for place, variable in other.variables().items():
            if other._has_changed(place, variable) and place in (ours := self.variables()):
                ours[place].set(variable.get())
        loose = self.loose_tensors()
        for key, tensor in other.loose_tensors().items():
            if key in loose and not torch.equal(tensor, first_tensors[key]):
                loose[key].data = tensor.data

    def _written(self, values: dict[str, Any]) -> tuple[bytes, Writer]:
        writer = Writer(self._key_of, self.may_name)
        try:
            return self._write(writer, "", values), writer
        except UsageError:
            # This names the place.
            self.fingerprints()
            raise

    def saved(self) -> dict[str, Any]:
        """As tensors and plain data."""
        if later := self._method.state_dict().keys() - self._weight_names:
            raise UsageError(
                f"{type(self._method).__name__} makes {min(later)} after __init__, so it can be neither trained nor "
                "resumed; make every network and buffer in __init__"
            )
        variables = self.variables()
        values = {
            place: variable.get() for place, variable in variables.items() if self._is_worth_saving(place, variable)
        }
        content, writer = self._written(values)
        # A variable that shares its value with a saved one must go on sharing it.
        if sharers := {p: s.get() for p, s in variables.items() if p not in values and writer.has_written(s.get())}:
            content, writer = self._written(values | sharers)
        loose = self.loose_tensors()
        return {
            "values": torch.frombuffer(bytearray(content), dtype=torch.uint8),
            "tensors": [tensor.detach() for tensor in writer.tensors],
            "fixtures": {key: tensor.detach() for key, tensor in loose.items()},
            "frozen": [name for name, weight in self._method.named_parameters() if not weight.requires_grad],
        }

    def load(self, saved: dict[str, Any]) -> None:
        try:
            values = Reader(
                saved["values"].numpy().tobytes(), saved["tensors"], self.fixtures, self.may_name, self.device
            ).load()
        except (pickle.UnpicklingError, EOFError) as error:
            raise ValueError(str(error)) from None
        loose = self.loose_tensors()
        for key, tensor in saved["fixtures"].items():
            # In place, since an optimiser or a hook may hold the tensor.
            loose[key].data = tensor.to(loose[key].device, copy=True)
        for name, weight in self._method.named_parameters():
            weight.requires_grad_(name not in saved["frozen"])
        networks = dict(self._method.named_modules())
        for key, network in self._loose_networks.items():
            networks |= dict(network.named_modules(prefix=key))
        for place, value in values.items():
            owner, _, name = place.rpartition(".")
            (self._shared.get(place) or Variable(networks[owner], name)).set(value)
