"""The models that a user can name, and the score of each."""

from collections.abc import Callable
from functools import partial

from upcause.arrays import Floats, Ints
from upcause.mechanisms.bge import BGeScore
from upcause.mechanisms.fitting import Families
from upcause.mechanisms.pnl import PNLScore, TUNE
from upcause.mechanisms.score import LocalScore

MODELS: dict[str, Callable[[Floats, Ints], LocalScore]] = {
    "auto": partial(PNLScore, families=Families(tune=TUNE, curved=True, distorted=True, heteroscedastic=True)),
    "pnl": partial(PNLScore, families=Families(tune=TUNE, curved=True, distorted=True, heteroscedastic=False)),
    "additive": partial(PNLScore, families=Families(tune=TUNE, curved=True, distorted=False, heteroscedastic=False)),
    "lingam": partial(PNLScore, families=Families(tune=TUNE, curved=False, distorted=False, heteroscedastic=False)),
    "gaussian": BGeScore,
}
