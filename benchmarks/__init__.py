"""The project's published figures. Run ``python -m benchmarks --help``."""
