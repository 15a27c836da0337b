"""`ti run`, `ti debug` and `ti repl`."""

import argparse
import importlib.util
from typing import Any

from taichi.cli.command import Options, add_command, become_python


def run(options: Options) -> None:
    """Run a program."""
    become_python("--", options.filename, *options.arguments)


def debug(options: Options) -> None:
    """Run a program with all checks on, and a traceback if it crashes."""
    become_python("-X", "faulthandler", "--", options.filename, *options.arguments, TI_DEBUG="1")


def repl(_: Options) -> None:
    """Start a prompt with `ti` imported: IPython's, if it is installed."""
    shell = ["-m", "IPython"] if importlib.util.find_spec("IPython") else []
    become_python(*shell, "-i", "-c", "import taichi as ti")


def add_commands(commands: Any) -> None:
    for action in (run, debug):
        parser = add_command(commands, action.__name__, action)
        parser.add_argument("filename")
        parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the program")
    add_command(commands, "repl", repl)
