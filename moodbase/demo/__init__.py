"""A simulated registry for the demo, the tests and the benchmarks. No patient in it is real."""
