"""`discover` as a scikit-learn estimator. Importing this module needs scikit-learn."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from upcause.discovery import discover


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
        bootstrap: int = 0,
        seed: int = 0,
        max_seconds: float | None = None,
    ) -> None:
        self.model, self.method, self.prior, self.knowledge = model, method, prior, knowledge
        self.interventions, self.context, self.kinds, self.exclude = interventions, context, kinds, exclude
        self.bootstrap, self.seed, self.max_seconds = bootstrap, seed, max_seconds

    def fit(self, X: Any, y: None = None) -> Self:
        self.result_ = discover(X, **self.get_params(deep=False))
        self.graph_, self.edge_probabilities_ = self.result_.graph, self.result_.edge_probabilities.to_numpy()
        self.feature_names_in_ = np.array([str(name) for name in self.result_.names], dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        return self
