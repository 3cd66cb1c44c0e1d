"""Writing and reading model files, as docs/file-format.md describes them."""

import io
import json
import os
import shutil
import zipfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numpy as np

from kmeans_fast._base.pickling import State
from kmeans_fast._base.types import Array
from kmeans_fast._metrics.custom import Metric

VERSION = 1
HEADER = "kmeans_fast"  # This is the name of the first member, and it marks the file as ours.
NAME_OFFSET = 30  # A zip file has the name of its first member at this byte.


class NewerFormat(Exception):
    """The error for a file from a later release. Its argument is the version of the file."""


def write(state: State, path: str | os.PathLike[str]) -> None:
    """Write the centers, metric, scale and columns of a model's state."""
    metric, means = state["metric"], not isinstance(state["metric"], str)
    if means and (callable(metric.distances) or metric.center is not None):
        raise ValueError(
            "this model cannot be saved: its metric holds a function, and model files hold no "
            "code. Save model.centers, and pass them to KMeansModel with the metric"
        )
    header = {
        "version": VERSION,
        "metric": metric.distances if means else metric,
        "means": means,
        "scaled": state["scale"] is not None,
        "columns": state["columns"],
    }
    text = json.dumps(header, ensure_ascii=False).encode("utf-8", "surrogatepass")
    members = {HEADER: np.frombuffer(text, np.uint8), "centers": state["centers"]}
    if state["scale"] is not None:
        members["scale"] = state["scale"]
    write_atomically(os.fsdecode(path), members)


def write_atomically(path: str, members: dict[str, Any]) -> None:
    """Write a temporary file and rename it, so that no reader ever sees half a model."""
    if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        raise ValueError(f"a model is saved to an ordinary file, which {path!r} is not")
    target = os.path.realpath(path)  # Replacing the target leaves a symbolic link in place.
    temporary = os.path.join(os.path.dirname(target), f".kmeans-fast-{os.urandom(8).hex()}.tmp")
    try:
        # Renaming asks only for the folder's permission, so the file's own is tested first.
        with suppress(FileNotFoundError):
            os.close(os.open(target, os.O_WRONLY))
        with open(temporary, "xb") as file:
            with suppress(OSError):  # There is no older file, or its file system has no modes.
                shutil.copymode(target, temporary)
            np.savez(file, **members)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        # The error should name the user's path, not the temporary one.
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        with suppress(OSError):
            os.remove(temporary)


def read[Model](path: str | os.PathLike[str], build: Callable[..., Model]) -> Model:
    """Return `build(**state)` for the state in a file. If `build` raises, the file is damaged."""
    path = os.fsdecode(path)
    with open(path, "rb") as file:
        ours = file.read(NAME_OFFSET + len(HEADER))[NAME_OFFSET:] == HEADER.encode()
        size = file.seek(0, os.SEEK_END)
        try:
            with zipfile.ZipFile(file) as archive:
                ours = ours or f"{HEADER}.npy" in archive.namelist()
                return build(**unpack(archive, size))
        except NewerFormat as newer:
            raise ValueError(
                f"{path!r} is from a newer kmeans-fast: it has format {newer}, and this version "
                f"reads up to {VERSION}. Upgrade kmeans-fast to load it"
            ) from None
        except MemoryError:
            raise
        except Exception as error:  # The zip, NumPy and JSON parsers raise a dozen kinds.
            if not ours:
                raise ValueError(f"{path!r} is not a kmeans-fast model file") from None
            reason = str(error)[:200] or type(error).__name__
            raise ValueError(f"{path!r} is a damaged kmeans-fast model file: {reason}") from error


def unpack(archive: zipfile.ZipFile, size: int) -> State:
    """Return the model's state from an archive of `size` bytes."""

    def member(name: str, ndim: int, *dtypes: str) -> Array:
        array = read_member(archive, name, size)
        if array.ndim != ndim or array.dtype.name not in dtypes:
            raise ValueError(f"{name} holds {array.dtype} of shape {array.shape}")
        return array

    header = json.loads(member(HEADER, 1, "uint8").tobytes().decode("utf-8", "surrogatepass"))
    match header:
        case {"version": int(version)} if version > VERSION:
            raise NewerFormat(version)
        case {
            "version": 1,
            "metric": str(name),
            "scaled": bool(scaled),
            "columns": None | list() as columns,
        } if all(isinstance(column, str) for column in columns or ()):
            return {
                "metric": Metric(cast(Any, name)) if header.get("means") is True else name,
                "centers": member("centers", 2, "float32", "float64"),
                "scale": member("scale", 1, "float64") if scaled else None,
                "columns": columns,
            }
    raise ValueError("its header lacks a field, or has one of the wrong type")


def read_member(archive: zipfile.ZipFile, name: str, size: int) -> Array:
    """Read one array, with no more memory than the file's size, whatever its headers claim."""
    entry = archive.getinfo(f"{name}.npy")
    if entry.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed, which save never does")
    if max(entry.file_size, entry.compress_size) > size:
        raise ValueError(f"{name} claims to be larger than the whole file")
    content = archive.read(entry)  # This verifies the checksum.
    stream = io.BytesIO(content)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError(f"{name} is not an array in version 1.0 of NumPy's format")
    try:
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    except MemoryError:  # That is how Python's parser refuses deep nesting.
        raise ValueError(f"{name} has an unreadable header") from None
    values = np.frombuffer(content, dtype, offset=stream.tell())
    return values.reshape(shape, order="F" if fortran_order else "C")
