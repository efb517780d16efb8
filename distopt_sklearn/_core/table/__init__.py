"""Gaussian mixtures of several columns."""
