"""Points and meshes in the PLY format."""

import os
from typing import Any

import numpy as np

from taichi.tools.arrays import as_array

_Name = str | os.PathLike[str]

_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "<i2",
    "ushort": "<u2",
    "int": "<i4",
    "uint": "<u4",
    "float": "<f4",
    "double": "<f8",
}
_CORNERS = {"tri": 3, "quad": 4}
_FORMATS = {"<f4": "%.9g", "<f8": "%.17g"}  # Enough digits to read back the same number.


class _Table:
    """A row for each vertex or face, and a named column for each property."""

    def __init__(self, kind: str, rows: int) -> None:
        self.kind, self.rows = kind, rows
        self.columns: dict[str, tuple[str, np.ndarray]] = {}

    def add(self, key: str, data_type: str, data: Any) -> None:
        if data_type not in _TYPES:
            raise ValueError(f"PLY has no type {data_type!r}. It has {', '.join(_TYPES)}.")
        if key.split() != [key]:
            raise ValueError(f"The name of a channel is one word, and cannot be {key!r}.")
        values = as_array(data).astype(_TYPES[data_type])
        if values.ndim == 2 and values.size and self.rows and values.size % self.rows == 0:
            for number, column in enumerate(values.reshape(self.rows, -1).T, 1):
                self.columns[f"{key}_{number}"] = data_type, column
        elif values.shape == (self.rows,):
            self.columns[key] = data_type, values
        else:
            raise ValueError(
                f"The channel `{key}` needs {self.rows} rows, one for each {self.kind}, but its "
                f"shape is {values.shape}."
            )

    def properties(self) -> list[str]:
        return [f"property {data_type} {key}" for key, (data_type, _) in self.columns.items()]

    def values(self) -> list[np.ndarray]:
        return [column for _, column in self.columns.values()]


def _numbered(path: _Name, number: int) -> str:
    return f"{os.fspath(path).removesuffix('.ply')}_{number:06d}.ply"


class PLYWriter:
    """Collects channels of vertices and faces, and writes them. A channel may be replaced."""

    def __init__(
        self,
        num_vertices: int,
        num_faces: int = 0,
        face_type: str = "tri",
        comment: str = "created by PLYWriter",
    ) -> None:
        if num_vertices < 1 or num_faces < 0:
            raise ValueError(f"A mesh cannot have {num_vertices} vertices and {num_faces} faces.")
        if face_type not in _CORNERS:
            raise ValueError(f"`face_type` is 'tri' or 'quad', not {face_type!r}.")
        self.num_vertices, self.num_faces = num_vertices, num_faces
        self.face_type, self.comment = face_type, comment
        self._vertices, self._faces = _Table("vertex", num_vertices), _Table("face", num_faces)
        self._corners: np.ndarray | None = None

    def add_vertex_channel(self, key: str, data_type: str, data: Any) -> None:
        """The columns of a two-dimensional array become `key_1`, `key_2` and so on."""
        self._vertices.add(key, data_type, data)

    def _add_floats(self, **channels: Any) -> None:
        for key, data in channels.items():
            self.add_vertex_channel(key, "float", data)

    def add_vertex_pos(self, x: Any, y: Any, z: Any) -> None:
        """Adds the float channels `x`, `y` and `z`."""
        self._add_floats(x=x, y=y, z=z)

    def add_vertex_normal(self, nx: Any, ny: Any, nz: Any) -> None:
        """Adds the float channels `nx`, `ny` and `nz`."""
        self._add_floats(nx=nx, ny=ny, nz=nz)

    def add_vertex_vel(self, vx: Any, vy: Any, vz: Any) -> None:
        """Adds the float channels `vx`, `vy` and `vz`."""
        self._add_floats(vx=vx, vy=vy, vz=vz)

    def add_vertex_color(self, r: Any, g: Any, b: Any) -> None:
        """Adds the float channels `red`, `green` and `blue`."""
        self._add_floats(red=r, green=g, blue=b)

    def add_vertex_alpha(self, alpha: Any) -> None:
        """Adds the float channel `Alpha`."""
        self._add_floats(Alpha=alpha)

    def add_vertex_rgba(self, r: Any, g: Any, b: Any, a: Any) -> None:
        """Adds the float channels `red`, `green`, `blue` and `Alpha`."""
        self._add_floats(red=r, green=g, blue=b, Alpha=a)

    def add_vertex_id(self) -> None:
        """Numbers the vertices from 0, in the channel `id`."""
        self._vertices.add("id", "int", np.arange(self.num_vertices))

    def add_vertex_piece(self, piece: Any) -> None:
        """Gives each vertex an integer, in the channel `piece`."""
        self._vertices.add("piece", "int", piece)

    def add_faces(self, indices: Any) -> None:
        """The numbers of each face's vertices."""
        corners, each = as_array(indices), _CORNERS[self.face_type]
        if corners.size != self.num_faces * each:
            raise ValueError(
                f"{self.num_faces} faces need {self.num_faces * each} indices, not {corners.size}."
            )
        strays = corners[~((corners >= 0) & (corners < self.num_vertices))]
        if strays.size:
            raise ValueError(f"A face names vertex {strays[0]}, of {self.num_vertices} vertices.")
        self._corners = corners.reshape(self.num_faces, each).astype("<i4")

    def add_face_channel(self, key: str, data_type: str, data: Any) -> None:
        """Like `add_vertex_channel`, for the faces."""
        self._faces.add(key, data_type, data)

    def add_face_id(self) -> None:
        """Numbers the faces from 0, in the channel `id`."""
        self._faces.add("id", "int", np.arange(self.num_faces))

    def add_face_piece(self, piece: Any) -> None:
        """Gives each face an integer, in the channel `piece`."""
        self._faces.add("piece", "int", piece)

    def _write(self, path: _Name, encoding: str) -> None:
        if not {"x", "y", "z"} <= self._vertices.columns.keys():
            raise ValueError("The vertices have no positions: call `add_vertex_pos` first.")
        header = ["ply", f"format {encoding} 1.0"]
        header += [f"comment {line}" for line in self.comment.splitlines()]
        header += [f"element vertex {self.num_vertices}", *self._vertices.properties()]
        tables = [self._vertices.values()]
        if self.num_faces:
            if self._corners is None:
                raise ValueError("The faces have no vertices: call `add_faces` first.")
            header += [f"element face {self.num_faces}", "property list uchar int vertex_indices"]
            header += self._faces.properties()
            lengths = np.full(self.num_faces, self._corners.shape[1], np.uint8)
            tables.append([lengths, *self._corners.T, *self._faces.values()])
        with open(path, "wb") as file:
            file.write("\n".join([*header, "end_header\n"]).encode())
            for columns in tables:
                records = np.rec.fromarrays(columns)
                if encoding == "ascii":
                    np.savetxt(file, records, [_FORMATS.get(c.dtype.str, "%d") for c in columns])
                else:
                    file.write(records.tobytes())

    def export(self, path: _Name) -> None:
        """Writes a binary PLY file."""
        self._write(path, "binary_little_endian")

    def export_ascii(self, path: _Name) -> None:
        """Writes a PLY file as text."""
        self._write(path, "ascii")

    def export_frame(self, series_num: int, path: _Name) -> None:
        """Writes `path_000012.ply`, for frame 12."""
        self.export(_numbered(path, series_num))

    def export_frame_ascii(self, series_num: int, path: _Name) -> None:
        """Like `export_frame`, as text."""
        self.export_ascii(_numbered(path, series_num))
