import sys
import traceback
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])

from random_kernels.compare import check  # noqa: E402

first, count = map(int, sys.argv[1:])
failed = 0
for seed in range(first, first + count):
    try:
        check(seed, [{"simd": simd} for simd in ("off", "auto", ("sse4", "avx2")[seed % 2])])
    except Exception:
        failed += 1
        print(f"seed {seed}:", traceback.format_exc(limit=-1), flush=True)
print(f"{count - failed} passed, {failed} failed")
sys.exit(failed > 0)
