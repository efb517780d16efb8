"""The mixture: the likelihood that is optimised, and the density that is stored and asked."""
