"""Run several chains in rounds of doubling length, until they agree."""

from functools import partial

import numpy as np

from upcause.arrays import Bools, Floats, Words
from upcause.graphs.bitsets import pack, unpack
from upcause.graphs.features import causal_order
from upcause.runtime.progress import Deadline, report
from upcause.runtime.threads import in_parallel
from upcause.samplers.catalogue import Shelf, parent_sets
from upcause.samplers.mcmc.chain import Chain
from upcause.samplers.mcmc.edge_moves import ClosedForm
from upcause.samplers.orders import Ordering, best_ordering
from upcause.samplers.posterior import Convergence, Posterior
from upcause.samplers.settings import MCMC
from upcause.samplers.target import Target
from upcause.stats.convergence import Agreement, agreement
import os
RUNGS=int(os.environ.get("RUNGS",4)); VERBOSE=os.environ.get("VERBOSE")
BATCHES = 16
MOST_DRAWS_PER_BATCH = 512
MOST_STORED_WORDS = 1 << 24
MOVES_PER_CALL = 200_000

# A run has converged when every edge meets these two, and it goes on for a while to reach the third.
HIGHEST_R_HAT = 1.02
HIGHEST_ERROR = 0.025
WANTED_ERROR = 0.007
# A chain may start from a local optimum this far below the best graph, in nats.
START_SLACK = 30.0


def run_mcmc(
    settings: MCMC, target: Target, shelves: list[Shelf], best: Ordering, rng: np.random.Generator, deadline: Deadline
) -> Posterior:
    """Sample over all parent sets if the score has a closed form, or else over those on the shelves."""
    size = target.variables
    chains = start_chains(target, shelves, best, settings.chains, rng)
    most_moves = 4e8 if target.closed_form else 1e8
    most_per_batch = max(4, min(MOST_DRAWS_PER_BATCH, MOST_STORED_WORDS // (len(chains) * BATCHES * pack(best.graph).size)))
    batch_sweeps, sweeps, moves, rungs = 4, 0, 0, RUNGS
    kept = None
    while True:
        per_batch = min(batch_sweeps, most_per_batch)
        draws, log_weights, finished = _round(chains, rungs, per_batch, batch_sweeps // per_batch, size, None if kept is None else deadline)
        if not finished:
            break
        kept = draws, log_weights, _judge(draws)
        judged = kept[2]
        r_hat, error = judged.r_hat.max(), judged.standard_error.max()
        round_moves = BATCHES * batch_sweeps * size * rungs * len(chains)
        sweeps, moves = sweeps + BATCHES * batch_sweeps, moves + round_moves
        if VERBOSE: print(batch_sweeps, rungs, f"{moves:.1e} {r_hat:.3f} {error:.4f}", np.exp(chains[0]._log_gaps.sum()))
        report("Sampling graphs", f"{sweeps:,} sweeps, R-hat {r_hat:.3f}")
        converged = r_hat <= HIGHEST_R_HAT and error <= HIGHEST_ERROR and batch_sweeps >= 64
        if converged and (error <= WANTED_ERROR or moves > most_moves / 8):
            break
        if sweeps >= settings.max_sweeps if settings.max_sweeps else moves > most_moves / 2:
            break
        batch_sweeps *= 2
    draws, log_weights, judged = kept
    draws = draws.reshape(-1, *draws.shape[-2:])
    heaviest = unpack(draws[log_weights.argmax()], size).T
    in_parallel(lambda shelf: shelf.add(heaviest[:, shelf.child]), shelves)
    rival = best_ordering(parent_sets(shelves), causal_order(heaviest), 0, rng)
    return Posterior(
        settings.name,
        judged.mean.reshape(size, size).T,
        (rival if rival.log_weight > best.log_weight + 1e-6 else best).graph,
        partial(_pick, draws),
        _verdict(judged, converged, len(chains), sweeps),
    )


def quick_draws(target: Target, shelves: list[Shelf], best: Ordering, count: int, rng: np.random.Generator) -> Bools:
    """Graphs from two short chains, without any check."""
    draws, _, _ = _round(start_chains(target, shelves, best, 2, rng), 4, max(2, count // (2 * BATCHES)), 2, target.variables, None)
    return unpack(draws.reshape(-1, *draws.shape[-2:]), target.variables).swapaxes(1, 2)


def start_chains(target: Target, shelves: list[Shelf], best: Ordering, count: int, rng: np.random.Generator) -> list[Chain]:
    """One chain starts at the best graph and the others at local optima, so that they can disagree."""
    table = parent_sets(shelves)
    score = target.closed_form
    source = ClosedForm(score.formula, target.log_prior, pack(~target.allowed.T), pack(target.required.T)) if score else table
    chains = []
    for index in range(count):
        start = best_ordering(table, rng.permutation(target.variables), 3, rng) if index else best
        graph = (start if start.log_weight > best.log_weight - START_SLACK else best).graph
        log_weights = np.array([shelf.log_weights[shelf.rows_of(graph.T[[shelf.child]])[0]] for shelf in shelves])
        chains.append(Chain(source, graph, log_weights, rng))
    return chains


def _round(chains, rungs, per_batch, spacing, size, deadline):
    draws = np.empty((len(chains), BATCHES * per_batch, size, -(-size // 64)), np.uint64)
    log_weights = np.empty(draws.shape[:2])
    step = max(1, MOVES_PER_CALL // (spacing * size * rungs))
    for chain in chains:
        chain.extend_ladder(rungs)
    warm = min(step, per_batch // 2)
    pieces = [(slice(0, warm), True)] * 4 + [(slice(start, start + step), False) for start in range(0, draws.shape[1], step)]
    for piece, adapt in pieces:
        if deadline and deadline.passed:
            return draws, log_weights, False
        in_parallel(lambda k: chains[k].advance(draws[k, piece], log_weights[k, piece], spacing, adapt), range(len(chains)))
    return draws, log_weights, True


def _judge(draws: Words) -> Agreement:
    chains, count, size, words = draws.shape
    batches = draws.reshape(chains * BATCHES, -1, size, words)
    means = np.stack([unpack(batch, size).sum(axis=0, dtype=np.uint16) / len(batch) for batch in batches])
    return agreement(means.reshape(chains, BATCHES, -1), count // BATCHES)


def _pick(draws: Words, count: int, rng: np.random.Generator) -> Bools:
    chosen = np.resize(rng.permutation(len(draws)), count)
    return np.ascontiguousarray(unpack(draws[chosen], draws.shape[1]).swapaxes(1, 2))


def _verdict(judged: Agreement, converged: bool, chains: int, sweeps: int) -> Convergence:
    return Convergence(bool(converged), (f"{judged.r_hat.max()} {judged.effective_sample_size.min()} {sweeps}",))
