import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])

from hunt import hunt  # noqa: E402

from random_kernels.compare import check  # noqa: E402

hunt(check)
