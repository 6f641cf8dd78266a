import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.utils.estimator_checks import parametrize_with_checks

import upcause
from upcause.estimator import CausalDiscovery

TABLE = upcause.simulate("linear", variables=3, rows=200, seed=1).data


@parametrize_with_checks([CausalDiscovery()])
def test_scikit_learn_accepts_it(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # One check would skip itself.
    check(estimator)


@pytest.mark.parametrize("as_array", [False, True])
def test_text_categories_and_gaps_give_what_discover_gives(as_array):
    table = TABLE.assign(
        x0=TABLE.x0.mask(TABLE.index % 5 == 0),
        side=np.where(TABLE.x1 + np.random.default_rng(0).normal(size=200) > 0, "left", "right"),
        site=pd.Categorical(["a", "b", "c", "b"] * 50),
        constant=1.0,
    )
    table = table.to_numpy() if as_array else table
    fitted, result = CausalDiscovery(model="lingam").fit(table), upcause.discover(table, model="lingam")
    np.testing.assert_array_equal(fitted.edge_probabilities_, result.edge_probabilities)
    assert list(fitted.feature_names_in_) == ["x0", "x1", "x2", "x3" if as_array else "side"]


@pytest.mark.parametrize(
    ("table", "model", "words"),
    [
        (csr_array(TABLE), "auto", "Sparse data"),
        (TABLE.to_numpy()[:2], "auto", "2 sample"),
        (np.vstack([TABLE, [{}, 1.0, 1.0]]), "auto", "a string or a number"),
        (TABLE[:2], "auto", "At least 5 rows"),
        (TABLE.to_numpy(), "cubic", "no model 'cubic'"),
    ],
)
def test_every_refusal_is_an_input_error(table, model, words):
    with pytest.raises(upcause.InputError, match=words):
        CausalDiscovery(model=model).fit(table)
