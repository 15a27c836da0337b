"""`ti example` and `ti gallery`."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from taichi import examples
from taichi.cli.command import Options, add_command, become_python
from taichi.cli.contact_sheet import ContactSheet
from taichi.ui import GUI


def _list() -> None:
    for name in examples.names():
        print(f"{name:21}{examples.summary(name)}")
    print("\nRun one with `ti example NAME`, or pick one in `ti gallery`.")


def example(options: Options) -> None:
    """List the examples, or run, print or save one."""
    if options.name is None:
        _list()
        return
    path = examples.path(options.name.removesuffix(".py"))
    source = path.read_text("utf-8")
    if options.save:
        with Path(path.name).open("x", encoding="utf-8") as copy:  # Never over the user's own.
            copy.write(source)
        print(f"Wrote {path.name}.")
    elif options.pretty_print:
        for number, line in enumerate(source.splitlines(), 1):
            print(f"{number:4}  {line}")
    elif options.print:
        print(source, end="")
    else:
        become_python(str(path))


def gallery(_: Options) -> None:
    """Show the examples as pictures, and run those that are clicked."""
    sheet = ContactSheet()
    with GUI("Gallery", sheet.res) as gui:
        gui.fps_limit = 30
        while gui.running:
            for event in gui.get_events(GUI.PRESS):
                if event.key == GUI.ESCAPE:
                    return
                if event.key == GUI.LMB and (name := sheet.name_at(event.pos)):
                    print(f"Running {name}. `ti example {name} -p` prints it.", flush=True)
                    subprocess.Popen([sys.executable, examples.path(name)])
            sheet.draw(gui, sheet.name_at(gui.get_cursor_pos()))
            gui.show()


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "example", example)
    parser.add_argument("name", nargs="?")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("-p", "--print", action="store_true", help="print its source")
    instead("-P", "--pretty-print", action="store_true", help="the same, with line numbers")
    instead("-s", "--save", action="store_true", help="copy it to the current folder")
    add_command(commands, "gallery", gallery)
