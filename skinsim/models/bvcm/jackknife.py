"""The uncertainty of least-squares curves when people are independent but their records are not."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from skinsim.core.spectra import Array

MOST_VALUES = 2**20  # in the sums of one block of people


def margins(q: Array, r: Array, residuals: Array, person: Array, level: float) -> Array:
    """Half the width of an interval for each term of X = QR, and each column of least-squares `residuals`.

    The variance is the sum of the squared changes on leaving out each person (the cluster jackknife, CR3).
    Student's t takes its degrees of freedom from the effective number of people behind the term, by the design
    or by those changes (Satterthwaite), whichever is less. So a rare level or an influential person widens it, and
    a term that cannot be estimated without some one person gets an infinite one.
    """
    size, contrasts, both = len(r), np.linalg.inv(r).T, np.hstack([q, residuals])
    plain = (contrasts**2).sum(axis=0)  # the diagonal of (XᵀX)⁻¹
    rows = (person[:, None] * size + np.arange(size)).ravel()
    by_person = csr_array((q.ravel(), (rows, np.arange(len(q)).repeat(size))))
    variance, fourth = np.zeros((2, size, residuals.shape[1]))
    concentration, lost = np.zeros(size), np.zeros(size, bool)
    step = size * (MOST_VALUES // (size * both.shape[1]) + 1)
    for start in range(0, by_person.shape[0], step):
        sums = (by_person[start : start + step] @ both).reshape(-1, size, both.shape[1])
        leverage, scores = sums[..., :size], sums[..., size:]  # each person's QᵀQ and QᵀE
        without = np.linalg.solve((1 + 1e-10) * np.eye(size) - leverage, contrasts)
        squares = (without.swapaxes(1, 2) @ scores) ** 2
        variance, fourth = variance + squares.sum(axis=0), fourth + (squares**2).sum(axis=0)
        concentration += (((contrasts * (leverage @ contrasts)).sum(axis=1) / plain) ** 2).sum(axis=0)
        lost |= ((contrasts * without).sum(axis=1) > 1e6 * plain).any(axis=0)
    freedom = np.minimum(1 / concentration[:, None] - 1, 2 * variance**2 / np.maximum(fourth, 1e-300))
    return np.where(lost[:, None], np.inf, stdtrit(np.maximum(freedom, 1), (1 + level) / 2) * np.sqrt(variance))
