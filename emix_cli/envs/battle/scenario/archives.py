"""Reading single files from a map's MPQ archive. Sizes are checked first, since it may be a stranger's."""

import bz2
import io
import struct
import zlib
from itertools import pairwise
from pathlib import Path
from typing import Any

import mpyq

from emix_cli.base.errors import UsageError

MOST_BYTES, MOST_BYTES_OF_A_FILE, MOST_FILES = 16_000_000, 1_000_000, 4096
DECOMPRESSORS: dict[int, Any] = {2: zlib.decompressobj, 16: bz2.BZ2Decompressor}
# What mpyq and the decompressors raise for bytes that make no sense.
DAMAGE = ValueError, LookupError, OSError, OverflowError, EOFError, struct.error, zlib.error


class Archive(mpyq.MPQArchive):  # type: ignore[misc]
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UsageError("there is no such file")
        if path.stat().st_size > MOST_BYTES:
            raise UsageError(f"it is over the limit of {MOST_BYTES / 1e6:g} MB")
        content = path.read_bytes()
        if not content.startswith(b"MPQ"):
            raise UsageError("it is not a StarCraft II map")
        super().__init__(io.BytesIO(content), listfile=False)

    def read_table(self, table_type: str) -> Any:
        if self.header[f"{table_type}_table_entries"] > MOST_FILES:
            raise UsageError(f"it lists over {MOST_FILES:,} files")
        return super().read_table(table_type)

    def has(self, name: str) -> bool:
        return self.get_hash_table_entry(name) is not None

    def read(self, name: str) -> bytes:
        """mpyq's own `read_file` would inflate any amount of data."""
        if not self.has(name):
            raise UsageError(f"it has no {name}")
        block = self.block_table[self.get_hash_table_entry(name).block_table_index]
        if max(block.size, block.archived_size) > MOST_BYTES_OF_A_FILE:
            raise UsageError(f"its {name} is over the limit of {MOST_BYTES_OF_A_FILE / 1e6:g} MB")
        if block.flags & mpyq.MPQ_FILE_ENCRYPTED:
            raise UsageError(f"its {name} is encrypted")
        self.file.seek(self.header["offset"] + block.offset)
        stored, content = self.file.read(block.archived_size), b""
        sector, edges = block.size, (0, len(stored))
        if block.flags & mpyq.MPQ_FILE_COMPRESS and not block.flags & mpyq.MPQ_FILE_SINGLE_UNIT:
            sector = 512 << min(self.header["sector_size_shift"], 20)
            edges = struct.unpack_from(f"<{-(-block.size // sector) + 1}I", stored)
        for start, end in pairwise(edges):
            part, size = stored[start:end], min(sector, block.size - len(content))
            content += part if len(part) >= size else DECOMPRESSORS[part[0]]().decompress(part[1:], size)
        if len(content) != block.size:
            raise ValueError(f"{name} is cut short")
        return content
