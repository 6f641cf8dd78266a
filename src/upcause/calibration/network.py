"""A small network with one hidden layer, whose weights come with the package."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from upcause.arrays import Floats

WEIGHTS = Path(__file__).with_name("weights")


class Layers(NamedTuple):
    first: Any
    shifts: Any
    second: Any
    offsets: Any

    def apply(self, inputs: Any) -> Any:
        """Works on NumPy's arrays and on JAX's."""
        hidden = inputs @ self.first + self.shifts
        return (hidden + (1.0 + hidden * hidden) ** 0.5) / 2 @ self.second + self.offsets


@dataclass(frozen=True)
class Network:
    cues: tuple[str, ...]
    ranges: Floats
    """Four rows: each cue's least and greatest value in training, which bound it, and its centre and scale."""
    layers: Layers

    def __call__(self, examples: Iterable[Mapping[str, float]]) -> Floats:
        inputs = np.array([[example[cue] for cue in self.cues] for example in examples]).reshape(-1, len(self.cues))
        low, high, centres, scales = self.ranges
        inputs = np.where(np.isnan(inputs), centres, inputs.clip(low, high))
        return np.asarray(self.layers.apply((inputs - centres) / scales))

    def save(self, name: str) -> None:
        arrays = {"ranges": self.ranges, **self.layers._asdict()}
        content = {"cues": self.cues} | {key: np.round(array, 4).tolist() for key, array in arrays.items()}
        (WEIGHTS / f"{name}.json").write_text(json.dumps(content, separators=(",", ":")) + "\n")


@cache
def load_network(name: str) -> Network:
    content = json.loads((WEIGHTS / f"{name}.json").read_text())
    layers = Layers(*(np.array(content[key]) for key in Layers._fields))
    return Network(tuple(content["cues"]), np.array(content["ranges"]), layers)
