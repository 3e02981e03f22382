"""What the benchmarks share: their data, and the timing and reporting."""
