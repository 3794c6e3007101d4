"""JSON files that end in a checksum. A program that writes one again in its own layout need not keep it right."""

import json
import re
import zlib
from pathlib import Path
from typing import Any

from emix_cli.base.errors import DamagedFile
from emix_cli.base.files import write_atomically

_SEALED = re.compile(rb'(.*),\n"checksum": "([0-9a-f]{8})"\n}\s*', re.DOTALL)


def write_sealed(path: Path, entries: list[str]) -> None:
    """`entries` are the object's `"key": value` parts."""
    body = ("{\n" + ",\n".join(entries)).encode()
    write_atomically(path, body + f',\n"checksum": "{zlib.crc32(body):08x}"\n}}\n'.encode())


def read_json(path: Path, by_line: bool = False) -> Any:
    # Git may have changed the line ends.
    content = path.read_bytes().replace(b"\r\n", b"\n")
    if (sealed := _SEALED.fullmatch(content)) and zlib.crc32(sealed[1].removeprefix(b"\xef\xbb\xbf")) != int(
        sealed[2], 16
    ):
        raise DamagedFile(f"{path} is damaged: it doesn't match its checksum")
    try:
        values = [json.loads(line) for line in content.splitlines() if line.strip()] if by_line else json.loads(content)
    except (ValueError, RecursionError):
        raise DamagedFile(f"{path} is damaged: it is not JSON") from None
    return {key: values[key] for key in values if key != "checksum"} if isinstance(values, dict) else values
