"""The `ti` command. Each module here adds its own subcommands."""

import argparse
import io
import sys

from taichi.cli import cache, diagnose, examples, export, scripts, videos
from taichi.lang.exception import TaichiRuntimeError


def main(arguments: list[str] | None = None) -> None:
    words = sys.argv[1:] if arguments is None else arguments
    if words and words[0].endswith(".py"):
        words = ["run", *words]
    if isinstance(sys.stdout, io.TextIOWrapper):  # A path may not fit the locale.
        sys.stdout.reconfigure(errors="backslashreplace")

    parser = argparse.ArgumentParser(prog="ti", description="Tools for Taichi programs.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (diagnose, examples, scripts, export, cache, videos):
        module.add_commands(commands)
    options = parser.parse_args(words)
    if "action" not in options:
        parser.print_help()
        return
    try:
        options.action(options)
    except (OSError, ValueError, TaichiRuntimeError) as error:
        sys.exit(f"ti: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
