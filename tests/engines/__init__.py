"""Real container engines for tests. `scripts/prepare-engines` installs their programs."""
