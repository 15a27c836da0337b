"""Pictures in the output of a notebook's cell."""

import sys
from typing import Any


def is_running() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class InlinePicture:
    """Each picture that it shows takes the place of the one before."""

    def __init__(self) -> None:
        self._handle: Any = None

    def show(self, picture: Any) -> None:
        if self._handle is None:
            from IPython.display import display  # noqa: PLC0415 (only notebooks have it)

            self._handle = display(picture, display_id=True)
        else:
            self._handle.update(picture)
