"""One file that all ranks write and read through MPI-IO. docs/distributed.md gives the format."""

import contextlib
import json
import math
import os
import secrets
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from taichi.distributed.job import Job, mpi
from taichi.distributed.partition import Block
from taichi.lang.exception import TaichiRuntimeError

_MAGIC, _VERSION = b"taichi-grid\n", 1
_PREFIX = struct.Struct("<12sIII")  # Those two, and the length and the CRC-32 of the header.
_ALIGNMENT = 4096

Arrays = dict[str, np.ndarray]  # The cells that this rank owns, of each field.


def _weights(axis: int, begin: int, end: int) -> np.ndarray:
    x = np.arange(begin + 1, end + 1, dtype=np.uint64) + np.uint64(axis << 48)
    for _ in range(3):
        x *= np.uint64(0x9E3779B97F4A7C15)
        x ^= x >> np.uint64(32)
    return x | np.uint64(1)


def checksum(block: Block, cells: np.ndarray) -> int:
    """This block's share of a sum of all words, each times an odd hash of its place, modulo 2**64.

    Unlike a CRC, it adds up over blocks of any shape.
    """
    *outer, (low, high) = block.owned
    words = cells.reshape(*cells.shape[: len(outer)], -1).view(f"u{min(cells.itemsize, 4)}")
    per_cell = words.shape[-1] // (high - low)
    for axis, span in reversed(list(enumerate([*outer, (low * per_cell, high * per_cell)]))):
        words = np.einsum("...i,i", words, _weights(axis, *span))
    return int(words)


def _describe(block: Block, arrays: Arrays) -> dict[str, str]:
    return {
        name: f"{cells.dtype.str} {[*block.shape, *cells.shape[len(block.shape) :]]}"
        for name, cells in arrays.items()
    }


def _extents(block: Block, arrays: Arrays, end: int) -> Iterator[tuple[np.ndarray, int, int]]:
    """Where each field begins and ends in the file, after a header that ends at `end`."""
    for _, cells in sorted(arrays.items()):
        begin = end + -end % _ALIGNMENT
        end = begin + math.prod(block.shape + cells.shape[len(block.shape) :]) * cells.itemsize
        yield cells, begin, end


class Checkpoint:
    def __init__(self, job: Job, block: Block, path: Any) -> None:
        self._job, self._block, self._name = job, block, os.fsdecode(path)
        job.require_same("name the same file", repr(self._name))
        self._path = job.comm.bcast(os.path.realpath(self._name))

    def _on_first(self, action: Any) -> Any:
        comm = self._job.comm
        return comm.bcast(self._job.together(lambda: action() if comm.rank == 0 else None))

    def _io(self, action: Any, *args: Any) -> Any:
        def attempt() -> Any:
            try:
                return action(*args)
            except mpi().Exception as error:
                raise OSError(f"MPI cannot read or write {self._name!r}: {error}") from None

        return self._job.together(attempt)

    def _transfer(self, path: str, start: int, arrays: Arrays, writes: bool) -> None:
        block, axes = self._block, len(self._block.shape)
        mode = mpi().MODE_WRONLY if writes else mpi().MODE_RDONLY
        # MPI may hang if only some ranks can open it, as when hosts do not share the folder.
        self._job.together(lambda: open(path, "r+b" if writes else "rb").close())
        file = self._io(mpi().File.Open, self._job.comm, path, mode)
        with contextlib.ExitStack() as stack:
            stack.callback(self._io, file.Close)
            for cells, begin, _ in _extents(block, arrays, start):
                sizes, starts = cells.shape[:axes], [low for low, _ in block.owned]
                cell = mpi().BYTE.Create_contiguous(cells.nbytes // math.prod(sizes)).Commit()
                part = cell.Create_subarray(block.shape, sizes, starts).Commit()
                stack.callback(cell.Free)
                stack.callback(part.Free)
                self._io(file.Set_view, begin, cell, part)
                self._io(file.Write_all if writes else file.Read_all, [cells.view(np.uint8), cell])

    def _checksums(self, arrays: Arrays) -> dict[str, int]:
        return {
            name: self._job.comm.allreduce(checksum(self._block, cells)) % 2**64
            for name, cells in sorted(arrays.items())
        }

    def save(self, arrays: Arrays, values: dict[str, Any]) -> None:
        """`arrays` are overwritten, with what the file holds."""
        fields = _describe(self._block, arrays)
        self._job.require_same("save the same fields", json.dumps(fields, sort_keys=True))
        sums = self._checksums(arrays)
        draft = os.path.join(os.path.dirname(self._path), f".{secrets.token_hex(8)}.partial")
        draft = self._job.comm.bcast(draft)

        def begin() -> int:
            header = json.dumps({"fields": fields, "checksums": sums, "values": values}).encode()
            with open(draft, "xb") as file:
                file.write(_PREFIX.pack(_MAGIC, _VERSION, len(header), zlib.crc32(header)) + header)
                return file.tell()

        def commit() -> None:
            with open(draft, "r+b") as file:
                with contextlib.suppress(FileNotFoundError):
                    os.fchmod(file.fileno(), os.stat(self._path).st_mode)
                os.fsync(file.fileno())
            os.replace(draft, self._path)

        try:
            start = self._on_first(begin)
            self._transfer(draft, start, arrays, writes=True)
            # MPI-IO does not report every write that a full disk cuts short.
            for cells in arrays.values():
                cells.fill(0)
            self._transfer(draft, start, arrays, writes=False)
            if self._checksums(arrays) != sums:
                raise OSError(f"{self._name!r} was not saved in full. Is the disk full?")
            self._on_first(commit)
        except OSError as error:
            raise (
                OSError(error.errno, error.strerror, self._name) if error.errno else error
            ) from None
        finally:
            if self._job.comm.rank == 0:
                with contextlib.suppress(OSError):
                    os.unlink(draft)

    def _refusal(self, why: str) -> TaichiRuntimeError:
        return TaichiRuntimeError(f"{self._name!r} cannot be loaded: {why}. No field was changed.")

    def _read_header(self) -> tuple[Any, int, int]:
        """Also gives where it ends, and where the file does."""
        with open(self._path, "rb") as file:
            prefix, size = file.read(_PREFIX.size), os.fstat(file.fileno()).st_size
            magic, version, length, crc = _PREFIX.unpack(prefix.ljust(_PREFIX.size))
            if magic != _MAGIC:
                raise self._refusal("it is not a checkpoint")
            if version != _VERSION:
                raise self._refusal(f"its format has version {version}, and we read {_VERSION}")
            header = file.read(length if length < size else 0)
            if not header or zlib.crc32(header) != crc:
                raise self._refusal("its header is damaged")
            return json.loads(header), file.tell(), size

    def load(self, arrays: Arrays) -> dict[str, Any]:
        """Fills the arrays, and gives the other values."""
        fields = _describe(self._block, arrays)
        self._job.require_same("load the same fields", json.dumps(fields, sort_keys=True))
        header, start, size = self._on_first(self._read_header)
        if header["fields"] != fields:
            raise self._refusal(f"it has the fields {header['fields']}, not {fields}")
        wanted = max((end for *_, end in _extents(self._block, arrays, start)), default=start)
        if size != wanted:
            raise self._refusal(f"it is damaged, with {size} bytes in place of {wanted}")
        self._transfer(self._path, start, arrays, writes=False)
        for name, found in self._checksums(arrays).items():
            if found != header["checksums"][name]:
                raise self._refusal(f"the cells of `{name}` are damaged")
        return dict(header["values"])
