"""Collects the messages of Vulkan's validation layer, from this process and its children."""

import fcntl
import os
import select

_ROOM = 1 << 20


def turn_on(folder):
    """Gives a function that takes the messages so far."""
    # Each `ti.init` opens the log anew, which would empty a file.
    os.mkfifo(folder / "log")
    log = os.open(folder / "log", os.O_RDWR)
    fcntl.fcntl(log, fcntl.F_SETPIPE_SZ, _ROOM)
    settings = {
        "debug_action": "VK_DBG_LAYER_ACTION_LOG_MSG",
        "log_filename": folder / "log",
        "report_flags": "error,warn,perf",
        "duplicate_message_limit": 3,
        "enables": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    }
    (folder / "vk_layer_settings.txt").write_text(
        "".join(f"khronos_validation.{name} = {value}\n" for name, value in settings.items())
    )
    os.environ["VK_LAYER_SETTINGS_PATH"] = str(folder)
    os.environ["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
    return lambda: os.read(log, _ROOM).decode() if select.select([log], [], [], 0)[0] else ""
