import sys
import traceback
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])

from random_trees.compare import check  # noqa: E402

first, count = map(int, sys.argv[1:])
failed = 0
for seed in range(first, first + count):
    try:
        check(seed, ("auto", "avx2", "sse4", "off")[seed % 4])
    except Exception:
        failed += 1
        print(f"seed {seed}:", traceback.format_exc(limit=-1), flush=True)
print(f"{count - failed} passed, {failed} failed")
sys.exit(failed > 0)
