"""What the subcommands share."""

import argparse
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

Options = argparse.Namespace


def add_command(
    commands: Any, name: str, action: Callable[[Options], None]
) -> argparse.ArgumentParser:
    """The action's docstring is the command's help."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=action.__doc__, description=action.__doc__
    )
    parser.set_defaults(action=action)
    return parser


def become_python(*arguments: str, **environment: str) -> NoReturn:
    """So a program has its own `__main__`, signals and exit status, as if it were run by hand."""
    sys.stdout.flush()
    os.execve(sys.executable, [sys.executable, *arguments], os.environ | environment)
