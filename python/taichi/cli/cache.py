"""`ti cache`."""

import contextlib
from pathlib import Path
from typing import Any

from taichi.cli.command import Options, add_command
from taichi.lang.config import Config, from_environment

_ENTRY = "[0-9a-f]" * 32 + "*.kernel"  # The folder may hold other files, which are not ours.


def default_folder() -> Path:
    return Path(from_environment("TI_OFFLINE_CACHE_FILE_PATH", Config().offline_cache_file_path))


def summary(folder: Path) -> str:
    sizes = []
    for entry in folder.glob(_ENTRY):
        with contextlib.suppress(FileNotFoundError):  # Another process may be trimming.
            sizes.append(entry.stat().st_size)
    return (
        f"{len(sizes)} kernel{'s' * (len(sizes) != 1)}, {sum(sizes) / 1024:,.0f} KiB, in {folder}"
    )


def cache(options: Options) -> None:
    """Show or empty the cache of compiled kernels."""
    folder = options.folder or default_folder()
    found = summary(folder)
    if options.task == "clean":
        for entry in folder.glob(_ENTRY):
            entry.unlink(missing_ok=True)
    print(f"Deleted {found}" if options.task == "clean" else found)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "cache", cache)
    parser.add_argument("task", nargs="?", choices=["show", "clean"], default="show")
    parser.add_argument("-p", "--offline-cache-file-path", dest="folder", type=Path)
