"""One adapter for each program that we compare with."""
