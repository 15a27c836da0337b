"""The command line of the random tests."""

import argparse
import sys
import traceback


def hunt(check):
    parser = argparse.ArgumentParser()
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--arch", choices=["cpu", "vulkan", "cuda"], default="cpu")
    options = parser.parse_args()
    failed = 0
    for seed in range(options.first_seed, options.first_seed + options.count):
        try:
            check(seed, options.arch)
        except Exception:
            failed += 1
            print(f"seed {seed}:", traceback.format_exc(limit=-1), flush=True)
    print(f"{options.count - failed} passed, {failed} failed")
    sys.exit(failed > 0)
