"""`discover` as a scikit-learn estimator. Importing this module needs scikit-learn."""

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from upcause.data.limits import FEWEST_ROWS
from upcause.discovery import discover
from upcause.errors import InputError


class _CellTypeError(InputError, TypeError):
    """scikit-learn expects a TypeError for a cell that is neither text nor a number."""


class CausalDiscovery(BaseEstimator):  # type: ignore[misc]
    """Takes the arguments of `upcause.discover`.

    Attributes:
        result_: The `Result`.
        graph_: Its best DAG.
        edge_probabilities_: An array in which the row is the cause and the column the effect.
        feature_names_in_: The names of that array's columns. Those excluded or set aside are not among them.
    """

    def __init__(
        self,
        *,
        model: str = "auto",
        method: Any = "auto",
        prior: str | float = "sparse",
        knowledge: Any = None,
        interventions: Any = None,
        context: Any = (),
        kinds: Any = None,
        exclude: Any = (),
        missing: Any = None,
        bootstrap: int = 0,
        seed: int = 0,
        max_seconds: float | None = None,
    ) -> None:
        self.model, self.method, self.prior, self.knowledge = model, method, prior, knowledge
        self.interventions, self.context, self.kinds, self.exclude = interventions, context, kinds, exclude
        self.missing, self.bootstrap, self.seed, self.max_seconds = missing, bootstrap, seed, max_seconds

    def fit(self, X: Any, y: None = None) -> Self:
        try:
            self.result_ = discover(X, **self.get_params(deep=False))
        except InputError:
            if isinstance(X, np.ndarray) or issparse(X):
                self._refuse_in_common_words(X)
            raise
        self.graph_, self.edge_probabilities_ = self.result_.graph, self.result_.edge_probabilities.to_numpy()
        self.feature_names_in_ = np.array([str(name) for name in self.result_.names], dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        return self

    def _refuse_in_common_words(self, X: Any) -> None:
        """Where scikit-learn has its own words for what is wrong with an array, its callers look for those."""
        least = {"ensure_min_samples": FEWEST_ROWS, "ensure_min_features": 2}
        try:
            cells = check_array(X, dtype=None, ensure_all_finite=False, estimator=self, **least)
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from None
        for cell in cells.flat if cells.dtype == object else ():
            if isinstance(cell, dict | list | set):
                raise _CellTypeError(f"Each cell of the argument must be a string or a number, not {cell!r}.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
