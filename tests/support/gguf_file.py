"""Reads and writes small GGUF files, sharing nothing with the program's own code.

A key's value is a string, a list of strings, or a numpy scalar or array, whose dtype is its type.
"""

import io
import json
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

TYPES = json.loads((Path(__file__).parents[1] / "expected/weight_types.json").read_text())
ALIGNMENT = 32

_STRING, _ARRAY = 8, 9
_DTYPES = "uint8 int8 uint16 int16 uint32 int32 float32 bool - - uint64 int64 float64".split()


@dataclass(frozen=True)
class Tensor:
    type: str  # "Q4_K"
    shape: tuple[int, ...]  # As in numpy: columns last.
    data: bytes

    @staticmethod
    def of(values: npt.NDArray[Any]) -> "Tensor":
        return Tensor("F32", values.shape, values.astype("<f4").tobytes())


@dataclass
class Gguf:
    keys: dict[str, Any]
    tensors: dict[str, Tensor]

    def header(self, version: int = 3, gap: int = 0) -> bytes:
        """With `gap` unused bytes before the first tensor."""
        header = struct.pack("<4sIQQ", b"GGUF", version, len(self.tensors), len(self.keys))
        header += b"".join(_string(key) + _value(value) for key, value in self.keys.items())
        offset = gap
        for name, tensor in self.tensors.items():
            sizes, type_id = tensor.shape[::-1], TYPES[tensor.type]["id"]
            header += _string(name)
            header += struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, type_id, offset)
            offset += len(_padded(tensor.data))
        return _padded(header)

    def write(self, path: Path, version: int = 3, gap: int = 0) -> Path:
        """A gap is a hole, which takes no room on the disk."""
        with path.open("wb") as file:
            file.write(self.header(version, gap))
            file.seek(gap, io.SEEK_CUR)
            file.writelines(_padded(tensor.data) for tensor in self.tensors.values())
        return path

    def write_parts(self, folder: Path, count: int) -> list[Path]:
        """As llama-gguf-split does it."""
        paths = []
        for index in range(count):
            keys = (self.keys if index == 0 else {}) | {
                "split.no": np.uint16(index),
                "split.count": np.uint16(count),
                "split.tensors.count": np.int32(len(self.tensors)),
            }
            part = Gguf(keys, dict(list(self.tensors.items())[index::count]))
            paths.append(part.write(folder / f"model-{index + 1:05}-of-{count:05}.gguf"))
        return paths


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % ALIGNMENT)


def _string(text: str) -> bytes:
    return struct.pack("<Q", len(text.encode())) + text.encode()


def _value(value: Any) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", _STRING) + _string(value)
    if isinstance(value, list):
        return struct.pack("<IIQ", _ARRAY, _STRING, len(value)) + b"".join(map(_string, value))
    kind = _DTYPES.index(value.dtype.name)
    start = struct.pack("<IIQ", _ARRAY, kind, len(value)) if value.ndim else struct.pack("<I", kind)
    return start + bytes(value.tobytes())


class _Reader(io.BytesIO):
    def number(self, dtype: str) -> Any:
        return np.frombuffer(self.read(np.dtype(dtype).itemsize), dtype)[0]

    def count(self, dtype: str = "uint64") -> int:
        return int(self.number(dtype))

    def value(self, kind: int) -> Any:
        if kind == _STRING:
            return self.read(self.count()).decode()
        if kind != _ARRAY:
            return self.number(_DTYPES[kind])
        kind = self.count("uint32")
        values = [self.value(kind) for _ in range(self.count())]
        return values if kind == _STRING else np.array(values, _DTYPES[kind])

    def tensor_entry(self) -> tuple[str, tuple[int, ...], int, int]:
        name = self.value(_STRING)
        shape = tuple(self.count() for _ in range(self.count("uint32")))[::-1]
        return name, shape, self.count("uint32"), self.count()


def read_gguf(path: Path) -> Gguf:
    reader = _Reader(path.read_bytes())
    assert reader.read(8) == b"GGUF\3\0\0\0"
    tensor_count, key_count = reader.count(), reader.count()
    file = Gguf({}, {})
    for _ in range(key_count):
        key = reader.value(_STRING)
        assert key not in file.keys
        file.keys[key] = reader.value(reader.count("uint32"))
    entries = [reader.tensor_entry() for _ in range(tensor_count)]
    start = reader.tell() + -reader.tell() % ALIGNMENT
    type_names = {facts["id"]: name for name, facts in TYPES.items()}
    for name, shape, type_id, offset in entries:
        facts = TYPES[type_names[type_id]]
        reader.seek(start + offset)
        data = reader.read(int(np.prod(shape)) // facts["values"] * facts["bytes"])
        file.tensors[name] = Tensor(type_names[type_id], shape, data)
    return file
