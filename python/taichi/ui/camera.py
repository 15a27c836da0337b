"""Where a scene is seen from."""

import copy
import enum
import math
import time
from typing import Any

import numpy as np

from taichi.lang.values.matrix import Vector
from taichi.ui.shapes import triple

_STEEPEST = 0.99 * math.pi / 2
_USUAL_FRAME_RATE = 60  # Speeds are given for one such frame.


class ProjectionMode(enum.Enum):
    """Whether a `Camera` draws far things smaller (`Perspective`) or not (`Orthogonal`)."""

    Perspective = 0
    Orthogonal = 1


def _unit(vector: np.ndarray, problem: str) -> np.ndarray:
    if not (length := np.linalg.norm(vector)) > 0:
        raise ValueError(f"The camera has no direction: {problem}.")
    return np.asarray(vector / length)


def _as_array(name: str) -> Any:
    return property(lambda camera: np.array(triple(name, getattr(camera, f"curr_{name}"))))


class Camera:
    """It starts at the origin, and looks along z with y upwards."""

    _position, _lookat, _up = map(_as_array, ("position", "lookat", "up"))

    def __init__(self) -> None:
        self._place(np.zeros(3), np.eye(3)[2], np.eye(3)[1])
        self._mode, self._fov = ProjectionMode.Perspective, 45.0
        self._left, self._right, self._top, self._bottom = -1.0, 1.0, -1.0, 1.0
        self._near, self._far = 0.1, 1000.0
        self._last_seen: tuple[float, np.ndarray] | None = None  # The time, and the cursor.

    def _place(self, *vectors: np.ndarray) -> None:
        self.curr_position, self.curr_lookat, self.curr_up = (Vector(v.tolist()) for v in vectors)

    def _snapshot(self) -> "Camera":
        """Not a deep copy, as a subclass may hold a window or a field."""
        snapshot = copy.copy(self)
        snapshot._place(self._position, self._lookat, self._up)
        return snapshot

    def position(self, x: float, y: float, z: float) -> None:
        """Sets where the camera is."""
        self.curr_position = Vector(triple("position", (x, y, z)))

    def lookat(self, x: float, y: float, z: float) -> None:
        """Sets the point at the centre of the view."""
        self.curr_lookat = Vector(triple("lookat", (x, y, z)))

    def up(self, x: float, y: float, z: float) -> None:
        """Sets the direction that is up in the picture."""
        self.curr_up = Vector(triple("up", (x, y, z)))

    def projection_mode(self, mode: ProjectionMode) -> None:
        """Chooses the perspective or the orthogonal projection."""
        self._mode = ProjectionMode(mode)

    def fov(self, fov: float) -> None:
        """The degrees from the bottom of the window to its top."""
        self._fov = float(fov)

    def left(self, left: float) -> None:
        """Sets the left edge of the orthogonal projection."""
        self._left = float(left)

    def right(self, right: float) -> None:
        """Sets the right edge of the orthogonal projection."""
        self._right = float(right)

    def top(self, top: float) -> None:
        """The height at the window's lower edge, as in Taichi. `bottom` is at the upper one."""
        self._top = float(top)

    def bottom(self, bottom: float) -> None:
        """Sets the lower edge of the orthogonal projection."""
        self._bottom = float(bottom)

    def z_near(self, z_near: float) -> None:
        """Sets the least depth that is drawn."""
        self._near = float(z_near)

    def z_far(self, z_far: float) -> None:
        """Sets the greatest depth that is drawn."""
        self._far = float(z_far)

    def _front(self) -> np.ndarray:
        return _unit(self._lookat - self._position, "`lookat` is at its `position`")

    def _rightwards(self) -> np.ndarray:
        """Looking straight along `up`, any side will do."""
        front = self._front()
        side = np.cross(front, self._up)
        if not side.any() and self._up.any():
            side = np.cross(front, np.roll(np.abs(front), 1) * (1, 1, -1))
        return _unit(side, "`up` is zero")

    def get_view_matrix(self) -> np.ndarray:
        """It multiplies a row from the right, as the projection does."""
        front, right = self._front(), self._rightwards()
        matrix = np.eye(4, dtype=np.float32)
        matrix[:3, :3] = turn = np.stack([right, np.cross(right, front), -front], 1)
        matrix[3, :3] = -self._position @ turn
        return matrix

    def get_projection_matrix(self, aspect: float) -> np.ndarray:
        """Depth runs from 1 at the near plane to 0 at the far one."""
        near, far = self._near, self._far
        width, height = self._right - self._left, self._bottom - self._top
        matrix = np.zeros((4, 4), np.float32)
        if self._mode is ProjectionMode.Perspective:
            if near == far or not 0 < self._fov < 180:
                raise ValueError(
                    "A camera needs a `fov` between 0 and 180, and a `z_near` that is not its "
                    f"`z_far`, but has {self._fov}, {near} and {far}."
                )
            zoom = 1 / math.tan(math.radians(self._fov) / 2)
            np.fill_diagonal(matrix, [zoom / aspect, zoom, near / (far - near), 0])
            matrix[2, 3], matrix[3, 2] = -1, near * far / (far - near)
        else:
            if 0 in (width, height, far - near):
                raise ValueError("Two opposite sides of the camera's box are at the same place.")
            np.fill_diagonal(matrix, [2 / width, 2 / height, 1 / (far - near), 1])
            matrix[3, :2] = (
                -(self._left + self._right) / width,
                -(self._top + self._bottom) / height,
            )
            matrix[3, 2] = far / (far - near)
        return matrix

    def track_user_inputs(
        self,
        window: Any,
        movement_speed: float = 1.0,
        yaw_speed: float = 2.0,
        pitch_speed: float = 2.0,
        hold_key: str | None = None,
    ) -> None:
        """W, A, S, D, E and Q move it. The mouse turns it, while `hold_key` is down if given."""
        now, cursor = time.perf_counter(), np.array(window.get_cursor_pos())
        before, last_cursor = self._last_seen or (now, cursor)
        self._last_seen = now, cursor

        position, front = self._position, self._front()
        step = movement_speed * (now - before) * _USUAL_FRAME_RATE
        for keys, way in (("ws", front), ("da", self._rightwards()), ("eq", self._up)):
            position += step * way * (window.is_pressed(keys[0]) - window.is_pressed(keys[1]))
        if (hold_key is None or window.is_pressed(hold_key)) and (cursor != last_cursor).any():
            dx, dy = cursor - last_cursor
            yaw = math.atan2(front[0], front[2]) - dx * yaw_speed
            pitch = math.atan2(front[1], math.hypot(front[0], front[2])) + dy * pitch_speed
            pitch = min(max(pitch, -_STEEPEST), _STEEPEST)
            front = np.array([math.sin(yaw), math.tan(pitch), math.cos(yaw)]) * math.cos(pitch)
        self._place(position, position + front, self._up)


def make_camera() -> Camera:
    """The same as `Camera()`."""
    return Camera()
