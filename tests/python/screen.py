"""An X server of the tests' own, and a user who sits at it."""

import contextlib
import ctypes
import os
import subprocess
import time

import numpy as np
from PIL import ImageGrab

SIZE = (1200, 900)


@contextlib.contextmanager
def serve():
    """Gives the name of a new display."""
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-r"]  # No repeats.
    command += ["-screen", "0", f"{SIZE[0]}x{SIZE[1]}x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


def eventually(condition, step=lambda: time.sleep(0.02)):
    """The server does things in its own time."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        step()
    return result


def xdotool(*words):
    done = subprocess.run(["xdotool", *map(str, words)], capture_output=True, text=True, timeout=60)
    return done.stdout


def find(title):
    return xdotool("search", "--onlyvisible", "--name", f"^{title}").split()


class Seat:
    """At one window. Pixels count from its lower left corner."""

    def __init__(self, title):
        (self.window,) = eventually(lambda: find(title))
        lines = xdotool("getwindowgeometry", "--shell", self.window).split()
        geometry = {name: int(number) for name, number in (line.split("=") for line in lines)}
        self.left, self.top = geometry["X"], geometry["Y"]
        self.width, self.height = geometry["WIDTH"], geometry["HEIGHT"]
        xdotool("windowfocus", self.window)

    def look(self):
        box = (self.left, self.top, self.left + self.width, self.top + self.height)
        return np.rot90(np.asarray(ImageGrab.grab(box, xdisplay=os.environ["DISPLAY"])), -1)

    def point(self, x, y, *then):
        xdotool("mousemove", self.left + x, self.top + self.height - 1 - y, *then)

    def close(self):
        """Sends what a window manager sends for its close button."""
        x11 = ctypes.CDLL("libX11.so.6")
        x11.XOpenDisplay.restype = ctypes.c_void_p
        display, window = ctypes.c_void_p(x11.XOpenDisplay(None)), int(self.window)
        kind, delete = (
            x11.XInternAtom(display, n, 0) for n in (b"WM_PROTOCOLS", b"WM_DELETE_WINDOW")
        )
        client_message = (ctypes.c_long * 24)(33, 0, 0, 0, window, kind, 32, delete)
        x11.XSendEvent(display, ctypes.c_ulong(window), 0, ctypes.c_long(0), client_message)
        x11.XCloseDisplay(display)
