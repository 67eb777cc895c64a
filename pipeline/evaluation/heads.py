"""Linear heads on frozen features. They fit in seconds, and need few photos."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

INVERSE_PENALTY = 0.01  # of the logistic regression; from 0.003 to 0.1, accuracy hardly moves
RIDGE_PENALTIES = np.logspace(0, 4, 9)
MIN_SLOPE = 0.5  # limits the rescaling of a regressor that has learnt nothing


@dataclass(frozen=True)
class Head:
    weight: Tensor  # [outputs, features]
    bias: Tensor  # [outputs]

    def __call__(self, features: Tensor) -> Tensor:
        return features.double() @ self.weight.T + self.bias


def _balanced_weights(groups: np.ndarray) -> np.ndarray:
    """A weight for each photo, such that all groups have equal weight and the mean is 1."""
    _, which, counts = np.unique(groups, return_inverse=True, return_counts=True)
    return len(groups) / (len(counts) * counts[which])


def classifier(features: Tensor, classes: np.ndarray, count: int, steps: int) -> Head:
    """Logits for `count` classes. A class without photos is never predicted."""
    from sklearn.linear_model import LogisticRegression  # slow to import

    fitted = LogisticRegression(max_iter=steps)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # too few steps or photos
        # The penalty goes in the sample weights, as scikit-learn's releases name it differently.
        fitted.fit(features.double().numpy(), classes, INVERSE_PENALTY * _balanced_weights(classes))
    weight, bias = np.zeros((count, features.shape[1])), np.full(count, -np.inf)
    bias[fitted.classes_] = 0
    rows = fitted.classes_[-len(fitted.coef_) :]  # with two classes, only the second has a row
    weight[rows], bias[rows] = fitted.coef_, fitted.intercept_
    return Head(torch.from_numpy(weight), torch.from_numpy(bias))


def regressor(features: Tensor, values: np.ndarray, groups: np.ndarray) -> Head:
    """Ridge regression on the photos whose value is finite, rescaled to undo its shrinkage.

    Plain ridge pulls extreme labels towards the mean, which would reward a model that overshoots.
    """
    from sklearn.linear_model import RidgeCV

    known = np.isfinite(values)
    x, y = features.double().numpy()[known], values[known]
    weights = _balanced_weights(groups[known])
    fitted = RidgeCV(RIDGE_PENALTIES, scoring="neg_mean_squared_error", store_cv_results=True)
    fitted.fit(x, y, weights)
    leave_one_out = fitted.cv_results_[:, list(RIDGE_PENALTIES).index(fitted.alpha_)]
    covariance = np.cov(leave_one_out, y, aweights=weights)
    slope = np.clip(covariance[0, 1] / max(covariance[1, 1], 1e-12), MIN_SLOPE, 1)
    mean = np.average(y, weights=weights)
    bias = mean + (fitted.intercept_ - mean) / slope
    return Head(torch.from_numpy(fitted.coef_[None] / slope), torch.tensor([bias]))
