"""Quadrature rules."""

import numpy as np

_NODES_PER_PANEL = 4


def compute_gauss_rule(
    z: np.ndarray, counts: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    """Compress weighted values to Gauss nodes and weights, by Golub and Welsch's method.

    Each panel, of `width` on the scale of arcsinh(z), gets its own rule.
    """
    if not z.size:
        return z, counts
    position = np.arcsinh(z) / width
    first = np.floor(position.min())
    panel = (position - first).astype(np.intp)
    totals = np.bincount(panel, counts)
    offsets, vectors = np.linalg.eigh(
        _build_jacobi_matrices(position - first - panel, panel, counts)
    )
    node_counts = totals[:, None] * vectors[:, 0, :] ** 2
    nodes = np.sinh(width * (first + np.arange(totals.size)[:, None] + offsets))
    has_weight = node_counts > 1e-12 * totals[:, None]
    return nodes[has_weight], node_counts[has_weight]


def _build_jacobi_matrices(offset: np.ndarray, panel: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Build the recurrence of each panel's orthogonal polynomials, by Stieltjes's procedure.

    Raw moments are ill-conditioned where values are tied or clustered. A panel with fewer
    distinct values than nodes ends its recurrence early, and the unused nodes get no weight.
    """
    previous_norm = np.ones(panel.max() + 1)
    matrices = np.zeros((previous_norm.size, _NODES_PER_PANEL, _NODES_PER_PANEL))
    is_active = np.ones(previous_norm.size, bool)
    previous = np.zeros_like(offset)
    current = np.sqrt(counts)
    for degree in range(_NODES_PER_PANEL):
        squares = current * current
        norm = np.bincount(panel, squares)
        is_active &= norm > 1e-14 * previous_norm
        norm = np.where(is_active, norm, 1)
        center = np.bincount(panel, squares * offset) / norm
        step = is_active * norm / previous_norm
        matrices[:, degree, degree] = np.where(is_active, center, -1)
        if degree:
            matrices[:, degree, degree - 1] = np.sqrt(step)
        if degree < _NODES_PER_PANEL - 1:
            previous, current = current, (offset - center[panel]) * current - step[panel] * previous
        previous_norm = norm
    return matrices
