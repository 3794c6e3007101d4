"""Protocol Buffers' wire format. The game's own classes need a protobuf that is too old for our other libraries."""

import struct
from collections.abc import Iterator
from typing import Any

VARINT, FIXED_64, BYTES, FIXED_32 = 0, 1, 2, 5
_FLOAT = struct.Struct("<f")


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def key(number: int, kind: int) -> bytes:
    return varint(number << 3 | kind)


def field(number: int, value: int | bytes | str) -> bytes:
    """A message is its fields, joined."""
    if isinstance(value, int):
        return key(number, VARINT) + varint(value)
    content = value.encode() if isinstance(value, str) else value
    return key(number, BYTES) + varint(len(content)) + content


def _varint_at(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := data[at]) > 0x7F:
        number, shift, at = number | (byte & 0x7F) << shift, shift + 7, at + 1
    return number | byte << shift, at + 1


def fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """Each field's number, and its value: a whole number, a float, or bytes."""
    at, end = 0, len(data)
    while at < end:
        tag, at = _varint_at(data, at)
        value: Any
        if (kind := tag & 7) == FIXED_32:
            [value], at = _FLOAT.unpack_from(data, at), at + 4
        else:
            value, at = (8, at) if kind == FIXED_64 else _varint_at(data, at)
            if kind != VARINT:
                value, at = data[at : at + value], at + value
        yield tag >> 3, value


def message(data: bytes) -> dict[int, Any]:
    """For one whose fields don't repeat."""
    return dict(fields(data))


def repeated(data: bytes, number: int) -> list[Any]:
    return [value for own, value in fields(data) if own == number]
