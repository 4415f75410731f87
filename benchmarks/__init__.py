"""Each job beside its peer. `make bench` runs it, and docs/benchmark.md gives the method."""
