"""Programs to run under `mpiexec`."""
