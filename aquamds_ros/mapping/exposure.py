"""Evening out the views' colours, from how each shows the same points."""

import numpy as np
from numpy.polynomial.legendre import legvander2d
from scipy import sparse
from scipy.sparse.linalg import splu

from aquamds_ros.core.arrays import Floats, Size

_DEGREE = 4  # of the polynomial that stands for lamps and vignetting
_TERMS = np.array(
    [term for term in np.ndindex(_DEGREE + 1, _DEGREE + 1) if 0 < sum(term) <= _DEGREE]
)
_PULL = 0.02  # of each gain toward 1, so that gains cannot drift along a transect
# Of the field toward none, as a straight path says little of it across the track. Lamps and lenses
# are mostly symmetric, so the lopsided terms are pulled harder.
_FIELD_PULL = np.where((_TERMS % 2).any(1), 0.004, 0.0004)
_OUTLIER = 0.25  # in log brightness


def _basis(places: Floats) -> Floats:
    """Each term averages 0 over the image, so brightness is kept."""
    terms = legvander2d(places[..., 0], places[..., 1], (_DEGREE, _DEGREE))
    return terms[..., _TERMS @ (_DEGREE + 1, 1)]


def fit_exposure(
    views: Floats, points: Floats, places: Floats, colours: Floats, size: Size
) -> tuple[Floats, Floats]:
    """Solve log colour = the point's + the view's + a field over the image, by IRLS.

    One row an observation: the view's and the point's number from 0, the place in the image from
    -1 to 1, and the colour. Returns the factors that undo each view's gain, and the field's.
    """
    rows, count = np.arange(len(views)), views.max() + 1
    design = sparse.hstack([sparse.csr_matrix((np.ones(len(rows)), (rows, views))), _basis(places)])
    design, of_point = design.tocsr(), sparse.csr_matrix((np.ones(len(rows)), (rows, points)))
    values, weights = np.log(colours + 4.0), np.ones(len(rows))
    pull = np.ones(design.shape[1])
    pull[:count] += _PULL * np.bincount(views)
    pull[count:] += _FIELD_PULL * len(rows)
    for _ in range(2):
        # The Schur complement takes out the points' own colours.
        weighted = sparse.diags(weights) @ design
        means = sparse.diags(1 / (of_point.T @ weights + 1e-9)) @ of_point.T @ sparse.diags(weights)
        normal = weighted.T @ design - (weighted.T @ of_point) @ (means @ design)
        right = weighted.T @ (values - of_point @ (means @ values))
        solution = splu((normal + sparse.diags(pull)).tocsc()).solve(right)
        residuals = values - design @ solution
        residuals -= of_point @ (means @ residuals)
        weights = 1 / (1 + (residuals**2).mean(1) / _OUTLIER**2) ** 2
    grid = np.dstack(np.meshgrid(*(np.linspace(-1, 1, side) for side in size)))
    field = (_basis(grid) @ solution[count:]).clip(-1, 1)
    return np.exp(-solution[:count]).astype(np.float32), np.exp(-field).astype(np.float32)
