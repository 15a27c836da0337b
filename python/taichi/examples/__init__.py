"""Programs to run and to read: `python -m taichi.examples.NAME`."""
