"""Run the benchmarks and print each as a Markdown table."""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd

import upcause
from benchmarks import accuracy, speed
from benchmarks.contestants import peers_at


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help="the benchmarks to run; all of them unless named")
    parser.add_argument("--peers", type=Path, required=True, help="the Python of the peers' environment")
    parser.add_argument("--data", type=Path, help="a folder with the public data sets")
    parser.add_argument("--first-seed", type=int, default=1000, help="seeds below 1000 were used for tuning")
    parser.add_argument("--seeds", type=int, default=20, help="how many simulated tables of each kind")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    with peers_at(options.peers) as peers:
        suites = {
            "simulated": partial(accuracy.simulated, peers, seeds),
            "gaussian": partial(accuracy.gaussian, peers, seeds),
            "independent": partial(accuracy.independent, seeds),
            "rows": partial(accuracy.more_rows, seeds),
            "peers": partial(speed.beside_peers, peers, seeds),
            "sizes": partial(speed.sizes, seeds),
            "samplers": partial(speed.samplers, seeds),
            "command": partial(speed.command, options.data),
        }
        if options.data:
            suites["public"] = partial(accuracy.public, peers, options.data)
        if unknown := set(options.suites) - set(suites):
            parser.error(f"cannot run {', '.join(unknown)}; choose from {', '.join(suites)} (public needs --data)")
        _warm_up()
        for name in options.suites or suites:
            print(f"\n## {name}\n\n{suites[name].func.__doc__}\n\n{_markdown(suites[name]())}", flush=True)


def _warm_up() -> None:
    table = upcause.simulate(variables=6, rows=100).data
    for model in ("auto", "gaussian"):
        for method in ("exact", "mcmc"):
            upcause.discover(table, model=model, method=method)


def _markdown(table: pd.DataFrame) -> str:
    rows = [["", *table.columns], ["---", *["---:"] * table.shape[1]]]
    rows += [
        [name, *(f"{value:.4g}" if value >= 1 else f"{value:.2g}" for value in row)] for name, row in table.iterrows()
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    main()
