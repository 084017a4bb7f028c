"""Times crimedb beside the fastest peer for each job. Run it with `python -m benchmarks`."""
