"""The test for subgroups, on a batch of columns at once."""
