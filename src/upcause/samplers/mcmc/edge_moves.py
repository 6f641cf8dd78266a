"""Moves that change a few edges, and compute a closed-form score as they go."""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Floats, Words
from upcause.graphs.bitsets import assign, has, list_members, overlaps, reach, toggle
from upcause.mechanisms.bge import BGeFormula, bge_score
from upcause.runtime.compiled import innermost
from upcause.samplers.mcmc.state import Scratch, Walker, accepts, pick_parent, set_parents, uniform

# The shares of the moves. The rest reverse an edge and share out its ends' other parents.
ADD_OR_REMOVE, REPLACE, REVERSE = 0.55, 0.15, 0.15


class ClosedForm(NamedTuple):
    """A target, with one set of forbidden and one of required parents per child."""

    formula: BGeFormula
    log_prior: Floats
    bonus: Floats
    """By [effect, cause], or empty."""
    forbidden: Words
    required: Words


@innermost
def edge_move(form: ClosedForm, walker: Walker, scratch: Scratch, child: int, heat: float) -> None:
    choice = uniform(scratch)
    if choice < ADD_OR_REMOVE:
        _add_or_remove(form, walker, scratch, child, heat)
    elif choice < ADD_OR_REMOVE + REPLACE:
        _replace_parent(form, walker, scratch, child, heat)
    else:
        _reverse(form, walker, scratch, child, heat, choice > ADD_OR_REMOVE + REPLACE + REVERSE)


@innermost
def log_weight_of(form: ClosedForm, scratch: Scratch, child: int, parents: Words) -> float:
    for word in range(len(parents)):
        if parents[word] & form.forbidden[child, word] or form.required[child, word] & ~parents[word]:
            return -np.inf
    count = list_members(parents, scratch.members)
    log_prior = form.log_prior[count]
    for index in range(count if len(form.bonus) else 0):
        log_prior += form.bonus[child, scratch.members[index]]
    return float(bge_score(form.formula, child, scratch.members, count, scratch.square) + log_prior)


@innermost
def _add_or_remove(form: ClosedForm, walker: Walker, scratch: Scratch, child: int, heat: float) -> None:
    proposal, others = scratch.sets[0], len(walker.parents) - 1
    assign(proposal, walker.parents[child])
    toggle(proposal, (child + 1 + int(uniform(scratch) * others)) % (others + 1))
    _try_parents(form, walker, scratch, child, proposal, heat)


@innermost
def _replace_parent(form: ClosedForm, walker: Walker, scratch: Scratch, child: int, heat: float) -> None:
    old, _ = pick_parent(walker.parents[child], scratch)
    new = int(uniform(scratch) * len(walker.parents))
    if old >= 0 and new != child and not has(walker.parents[child], new):
        proposal = scratch.sets[0]
        assign(proposal, walker.parents[child])
        toggle(proposal, old)
        toggle(proposal, new)
        _try_parents(form, walker, scratch, child, proposal, heat)


@innermost
def _try_parents(form: ClosedForm, walker: Walker, scratch: Scratch, child: int, proposal: Words, heat: float) -> None:
    descendants = scratch.sets[1]
    reach(walker.children, child, child, descendants, scratch.stack)
    if not overlaps(proposal, descendants):
        log_weight = log_weight_of(form, scratch, child, proposal)
        if accepts(scratch, (log_weight - walker.log_weights[child]) / heat):
            set_parents(walker, child, proposal, log_weight)


@innermost
def _reverse(form: ClosedForm, walker: Walker, scratch: Scratch, effect: int, heat: float, reshare: bool) -> None:
    """Reverse an edge. With `reshare`, each other parent of either end then goes to one end or to both.

    On a peaked posterior, that crosses in one step a valley that single edges would take several to cross.
    """
    cause, count = pick_parent(walker.parents[effect], scratch)
    if cause < 0:
        return
    of_cause, of_effect = scratch.sets[0], scratch.sets[1]
    assign(of_effect, walker.parents[effect])
    toggle(of_effect, cause)
    reach(walker.children, cause, effect, of_cause, scratch.stack)
    if overlaps(of_cause, of_effect):  # Another path joins the two, and would close a cycle.
        return
    if reshare:
        forth, cause_weight, effect_weight = _share(
            form, walker, scratch, effect, cause, of_effect, of_cause, heat, True
        )
        if forth == -np.inf:
            return
        log_ratio = (
            _share(form, walker, scratch, cause, effect, scratch.sets[2], scratch.sets[3], heat, False)[0] - forth
        )
    else:
        assign(of_cause, walker.parents[cause])
        toggle(of_cause, effect)
        cause_weight, effect_weight = (
            log_weight_of(form, scratch, cause, of_cause),
            log_weight_of(form, scratch, effect, of_effect),
        )
        log_ratio = 0.0
    log_ratio += (cause_weight + effect_weight - walker.log_weights[cause] - walker.log_weights[effect]) / heat
    if accepts(scratch, log_ratio + np.log(count / list_members(of_cause, scratch.members))):
        set_parents(walker, cause, of_cause, cause_weight)
        set_parents(walker, effect, of_effect, effect_weight)


@innermost
def _share(
    form: ClosedForm,
    walker: Walker,
    scratch: Scratch,
    tail: int,
    head: int,
    of_tail: Words,
    of_head: Words,
    heat: float,
    draw: bool,
) -> tuple[float, float, float]:
    """Give both ends of the edge tail -> head all their other parents, then let each in turn leave one end.

    The choices are drawn, or else follow the walker's graph. Returns their log probability, and the
    log weights of the head and the tail.
    """
    for word in range(len(of_tail)):
        of_tail[word] = walker.parents[tail, word] | walker.parents[head, word]
    toggle(of_tail, tail if has(of_tail, tail) else head)
    count = list_members(of_tail, scratch.stack)
    assign(of_head, of_tail)
    toggle(of_head, tail)
    head_weight, tail_weight = (
        log_weight_of(form, scratch, head, of_head),
        log_weight_of(form, scratch, tail, of_tail),
    )
    if head_weight + tail_weight == -np.inf:
        return -np.inf, head_weight, tail_weight
    log_probability = 0.0
    for parent in scratch.stack[:count]:
        toggle(of_head, parent)
        toggle(of_tail, parent)
        head_without, tail_without = (
            log_weight_of(form, scratch, head, of_head),
            log_weight_of(form, scratch, tail, of_tail),
        )
        head_gain, tail_gain = (head_without - head_weight) / heat, (tail_without - tail_weight) / heat
        top = max(0.0, head_gain, tail_gain)
        head_odds, tail_odds = np.exp(head_gain - top), np.exp(tail_gain - top)
        total = head_odds + tail_odds + np.exp(-top)
        if draw:
            point = uniform(scratch) * total
            leaves_head, leaves_tail = point < head_odds, head_odds <= point < head_odds + tail_odds
        else:
            leaves_head, leaves_tail = (not has(walker.parents[head], parent), not has(walker.parents[tail], parent))
        log_probability -= top + np.log(total)
        if leaves_head:
            log_probability, head_weight = log_probability + head_gain, head_without
        else:
            toggle(of_head, parent)
        if leaves_tail:
            log_probability, tail_weight = log_probability + tail_gain, tail_without
        else:
            toggle(of_tail, parent)
    return log_probability, head_weight, tail_weight
