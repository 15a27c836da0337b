"""Builds and runs C programs on an exported library."""

import subprocess
from pathlib import Path

import pytest

import taichi as ti

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]

PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "lib/lib.h"
#define CHECK(x) if (!(x)) return printf("line %%d: %%s\\n", __LINE__, lib_last_error()), 1
#define OK(call) CHECK((call) == LIB_OK)
#define FAILS(call, status, words) CHECK((call) == status && strstr(lib_last_error(), words))
int main(int count, char **arguments) {
  lib_context *c;
  lib_options options;
  memset(&options, 0, sizeof options);
  options.simd = count > 1 ? atoi(arguments[1]) : 0;
  options.threads = 3;
  OK(lib_create(&c, &options));
  %s
  lib_destroy(c);
  return 0;
}
"""

# Python stays on the CPU, as exporting needs no device.
on_each_target = pytest.mark.parametrize("target", [ti.x64, ti.arm64, ti.vulkan], ids=str)


def shell(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(module, body, target=ti.x64):
    """Gives the command that runs a C program on the library."""
    module.save("lib")
    Path("main.c").write_text(PROGRAM % body)
    compiler = ["aarch64-linux-gnu-gcc"] if target is ti.arm64 else ["gcc"]
    shell(*compiler, "-std=c99", *STRICT, "main.c", "lib/liblib.a", "-lstdc++", "-lm", "-o", "main")
    shell("g++", "-std=c++20", *STRICT, "-fsyntax-only", "-x", "c++", "lib/lib.h")
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"] if target is ti.arm64 else []
    return [*emulator, "./main"]


def run(module, body, target=ti.x64):
    return shell(*build(module, body, target))


def module_of(*kernels, target=None):
    module = ti.aot.Module(target)
    for kernel in kernels:
        module.add_kernel(kernel)
    return module
