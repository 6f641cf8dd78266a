"""Simulate the examples, train the networks and write their weights into the package."""

import argparse
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from training import link_network, pair_network
from training.pairs import SIMULATED, real_pairs
from training.tables import DESIGNED, GENERAL


def gather(make: Callable[[int], list], seeds: Sequence[int]) -> list:
    os.environ["NUMBA_NUM_THREADS"] = "1"  # For the workers, one per core.
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        examples = [example for part in pool.map(make, seeds, chunksize=20) for example in part]
    print(f"{make.__name__}: {len(examples):,}", flush=True)
    return examples


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--only", choices=["links", "pairs"])
    only = parser.parse_args().only
    if only != "links":
        examples = gather(pair_network.simulated_examples, range(SIMULATED))
        examples += gather(pair_network.real_examples, range(len(real_pairs())))
        pair_network.train_pair_network(examples).save("pairs")
    if only != "pairs":
        link_network.train_link_network(gather(link_network.link_examples, [*GENERAL, *DESIGNED])).save("links")


if __name__ == "__main__":
    main()
