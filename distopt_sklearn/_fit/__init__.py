"""The search, with the solvers and proposals that plug into it."""
