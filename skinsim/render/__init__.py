"""Notebooks in, paper out. No science."""
