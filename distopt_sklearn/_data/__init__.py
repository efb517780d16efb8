"""The only code that reads X: its cells, how each column was recorded, and the observations that a fit sees."""
