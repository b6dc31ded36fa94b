"""Splits, corruptions and metrics that put filters and models to the test."""
