"""Files in torch's format: written whole or not at all, and read without running anything in them."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from emix_cli.base.errors import DamagedFile, UsageError
from emix_cli.base.files import write_atomically

MAX_WEIGHTS_BYTES = 2**30
FOLDER_BIT = 0x10


def torch_bytes(content: dict[str, Any]) -> memoryview:
    buffer = io.BytesIO()
    torch.save(content, buffer)
    return buffer.getbuffer()


def save_torch_file(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, torch_bytes(content))


def refuse_oversized(path: Path, max_bytes: float = MAX_WEIGHTS_BYTES) -> None:
    """An archive counts at its unpacked size."""
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = max(size, sum(entry.file_size for entry in archive.infolist()))
    if size > max_bytes:
        raise DamagedFile(f"{path} holds {size / 2**30:.1f} GiB, over the limit of {max_bytes / 2**30:.1f} GiB")


def _refuse_damaged(path: Path) -> None:
    """Torch checks none of its archive's checksums, and reads an entry that is marked as a folder as empty."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            # Torch can be told to write none.
            has_checksums = any(entry.CRC for entry in entries)
            if any(entry.external_attr & FOLDER_BIT and entry.file_size for entry in entries) or (
                has_checksums and archive.testzip()
            ):
                raise DamagedFile(f"{path} is damaged: it doesn't match its checksums; use another copy")


def load_torch_file(path: Path, what: str, max_bytes: float = MAX_WEIGHTS_BYTES) -> Any:
    try:
        refuse_oversized(path, max_bytes)
        _refuse_damaged(path)
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            return torch.load(file, map_location="cpu", weights_only=True)
    except (UsageError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    except Exception:
        # Damaged pickles and archives raise errors of almost every type.
        raise DamagedFile(f"{path} is not {what}: it is empty, cut off, or holds more than tensors and data") from None


def is_weights(content: Any) -> bool:
    """Named, dense, real tensors. A network's buffers may hold integers or booleans."""
    return isinstance(content, dict) and all(
        isinstance(name, str)
        and isinstance(tensor, torch.Tensor)
        and tensor.layout == torch.strided
        and tensor.is_cpu
        and not (tensor.is_complex() or tensor.is_quantized)
        # A tensor that repeats a few stored numbers could claim any size.
        and tensor.numel() * tensor.element_size() <= tensor.untyped_storage().nbytes()
        for name, tensor in content.items()
    )
