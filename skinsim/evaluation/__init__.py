"""Splits, corruptions and metrics that put filters and models to the test."""

from skinsim.evaluation import impostors as impostors  # for `skinsim.impostors`
