"""Solves Newton's equations Hd = g. Exported scripts copy these functions, so use only NumPy."""

import numpy as np


def factor_hessian(hessian: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return s, V and N, where the inverse of H is V diag(1/s) V.T off its null space N.

    s has the signs of H's nonzero eigenvalues. H is scaled first, so units do not affect its rank.
    """
    scales = np.sqrt(np.abs(hessian.diagonal()))
    scales[scales < 1e-150] = 1
    eigenvalues, eigenvectors = np.linalg.eigh(hessian / scales / scales[:, None])
    is_nonzero = np.abs(eigenvalues) > 1e-12 * np.abs(eigenvalues).max()
    eigenvectors = eigenvectors / scales[:, None]
    null_space = np.linalg.qr(eigenvectors[:, ~is_nonzero])[0]
    return eigenvalues[is_nonzero], eigenvectors[:, is_nonzero], null_space


def solve_system(hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Return the d with Hd = g, or the shortest least-squares solution if H is singular."""
    if not np.isfinite(hessian).all():
        return np.full_like(gradient, np.nan)
    eigenvalues, eigenvectors, null_space = factor_hessian(hessian)
    if not null_space.size:
        return np.linalg.solve(hessian, gradient)
    gradient = gradient - null_space @ (null_space.T @ gradient)
    direction = eigenvectors @ (eigenvectors.T @ gradient / eigenvalues)
    return direction - null_space @ (null_space.T @ direction)


def is_solvable(hessian: np.ndarray, gradient: np.ndarray) -> bool:
    """Return whether Hd = g has a solution, up to rounding."""
    residual = np.abs(factor_hessian(hessian)[2].T @ gradient).max(initial=0)
    return bool(residual <= 1e-8 * np.abs(gradient).max() + 1e-14 * np.abs(hessian).max())


def choose_damping(hessian: np.ndarray, gradient: np.ndarray) -> float:
    """Return the mu for which H + mu*I gives a direction of descent; 0 if H itself does."""
    if not (np.isfinite(hessian).all() and np.isfinite(gradient).all()):
        return 0.0
    if (factor_hessian(hessian)[0] < 0).any():
        eigenvalues = np.linalg.eigvalsh(hessian)
        return float(f"{max(-2 * eigenvalues[0], 1e-14 * eigenvalues[-1]):.2g}")
    if is_solvable(hessian, gradient) and np.abs(solve_system(hessian, gradient)).max() < 1e30:
        return 0.0
    return float(f"{np.abs(gradient).max():.2g}")


def compute_newton_direction(hessian: np.ndarray, gradient: np.ndarray, damp: bool) -> np.ndarray:
    """Return the d of the update theta - rate*d, with damping if `damp` is set and H needs it."""
    damping = choose_damping(hessian, gradient) if damp else 0.0
    return solve_system(hessian + damping * np.eye(len(gradient)), gradient)
