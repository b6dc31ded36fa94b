"""Basis functions: P-splines, and the Hilbert-space Gaussian process of Solin and Särkkä (2020)."""

import numpy as np
from scipy.interpolate import BSpline

from skinsim.core.spectra import Array


def spline_basis(points: Array, size: int) -> Array:
    """`size` clamped cubic B-splines with evenly spaced knots, one per column."""
    knots = np.pad(np.linspace(points[0], points[-1], size - 2), 3, mode="edge")
    return BSpline.design_matrix(points, knots, 3).toarray()


def second_difference_penalty(size: int) -> Array:
    """K such that bᵀKb = Σ (bⱼ − 2bⱼ₋₁ + bⱼ₋₂)². Straight lines cost nothing, so K is singular."""
    differences = np.diff(np.eye(size), n=2, axis=0)
    return differences.T @ differences


def sine_frequencies(size: int, boundary: float) -> Array:
    """ωₘ = mπ / 2L for m = 1, ..., `size`, with L = `boundary`."""
    return np.arange(1, size + 1) * np.pi / (2 * boundary)


def sine_basis(points: Array, size: int, boundary: float) -> Array:
    """φₘ(t) = sin(ωₘ(t + L)) / √L at centred points, one function per column."""
    return np.sin(np.outer(points + boundary, sine_frequencies(size, boundary))) / np.sqrt(boundary)


def matern52_density(frequencies: Array, length_scale: Array | float, amplitude: Array | float) -> Array:
    """S(ω) = σ² (16/3) 5^(5/2) ρ / (5 + ρ²ω²)³, with ρ = `length_scale` and σ = `amplitude`."""
    return amplitude**2 * 16 / 3 * 5**2.5 * length_scale / (5 + (length_scale * frequencies) ** 2) ** 3
