"""Outside answers: enumeration of DAGs, and scores in other forms than the library has them."""

from collections import Counter
from functools import cache
from itertools import combinations, product

import numpy as np
from scipy import special, stats


@cache
def all_dags(size):
    pairs = list(combinations(range(size), 2))
    states = np.array(list(product(range(3), repeat=len(pairs))))
    graphs = np.zeros((len(states), size, size), dtype=bool)
    for column, (first, second) in enumerate(pairs):
        graphs[:, first, second], graphs[:, second, first] = states[:, column] == 1, states[:, column] == 2
    return graphs[is_acyclic(graphs)]


def is_acyclic(graphs):
    return ~np.linalg.matrix_power(graphs.astype(float), graphs.shape[-1]).any(axis=(-2, -1))


def joint_evidence(values):
    """The normal-Wishart evidence of some of a table's standardised columns, in closed form."""
    rows, size = values.shape
    freedom = size + 2
    scatter = 0.5 * np.eye(size) + values.T @ values - np.outer(values.sum(0), values.sum(0)) / (rows + 1)
    if size == 0:
        return 0.0
    return (
        special.multigammaln((freedom + rows) / 2, size)
        - special.multigammaln(freedom / 2, size)
        - size / 2 * (rows * np.log(np.pi) + np.log(rows + 1) - freedom * np.log(0.5))
        - (freedom + rows) / 2 * np.linalg.slogdet(scatter)[1]
    )


def joint_evidence_row_by_row(values):
    """The same, as the product of each row's Student-t density given the rows before it."""
    size = values.shape[1]
    mean, weight, scatter, total = np.zeros(size), 1.0, 0.5 * np.eye(size), 0.0
    for count, row in enumerate(values):
        freedom = 3 + count
        total += stats.multivariate_t(mean, scatter * (weight + 1) / (weight * freedom), df=freedom).logpdf(row)
        scatter = scatter + weight / (weight + 1) * np.outer(row - mean, row - mean)
        mean, weight = (weight * mean + row) / (weight + 1), weight + 1
    return total


def bge_of(values):
    values = stats.zscore(np.asarray(values))
    return lambda child, parents: joint_evidence(values[:, [*parents, child]]) - joint_evidence(values[:, parents])


def known_noise_of(values, variance):
    """Linear weights with a standard normal prior, integrated out: each child is one multivariate normal."""
    values = np.asarray(values) - np.asarray(values).mean(axis=0)

    def score(child, parents):
        covariance = variance * np.eye(len(values)) + values[:, parents] @ values[:, parents].T
        return stats.multivariate_normal(cov=covariance).logpdf(values[:, child])

    return score


def bdeu_row_by_row(values, child, parents, counted=None):
    """BDeu as the product of each row's predictive probability given the rows before it."""
    levels = [len(set(column)) for column in values.T]
    prior, seen, total = 1 / np.prod([levels[parent] for parent in parents]), Counter(), 0.0
    for row in values if counted is None else values[counted]:
        state = tuple(row[parents])
        total += np.log((seen[state, row[child]] + prior / levels[child]) / (seen[state] + prior))
        seen.update([state, (state, row[child])])
    return total


def enumerate_posterior(size, local_score, log_prior=lambda count: 0.0, keep=None):
    """All DAGs and their probabilities."""
    graphs = all_dags(size)
    graphs = graphs if keep is None else graphs[keep(graphs)]
    log_weights = np.zeros(len(graphs))
    for child in range(size):
        sets, which = np.unique(graphs[:, :, child], axis=0, return_inverse=True)
        scores = [local_score(child, np.flatnonzero(members)) + log_prior(members.sum()) for members in sets]
        log_weights += np.array(scores)[which.ravel()]
    return graphs, special.softmax(log_weights)


def expectation(features, probabilities):
    return np.tensordot(probabilities, features, 1)
