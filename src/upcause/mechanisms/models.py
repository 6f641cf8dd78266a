"""The models that a user can name, and the score of each."""

from collections.abc import Callable
from functools import partial

from upcause.arrays import Floats, Ints
from upcause.mechanisms.bdeu import BDeuScore
from upcause.mechanisms.bge import BGeScore
from upcause.mechanisms.pnl import PNLScore
from upcause.mechanisms.score import LocalScore
from upcause.mechanisms.selection import Families

MODELS: dict[str, Callable[[Floats, Ints], LocalScore]] = {
    "auto": partial(PNLScore, families=Families(curved=True, distorted=True, heteroscedastic=True)),
    "pnl": partial(PNLScore, families=Families(curved=True, distorted=True, heteroscedastic=False)),
    "additive": partial(PNLScore, families=Families(curved=True, distorted=False, heteroscedastic=False)),
    "lingam": partial(PNLScore, families=Families(curved=False, distorted=False, heteroscedastic=False)),
    "gaussian": BGeScore,
    "discrete": BDeuScore,
}
# The textbook scores take the table as it is.
TEXTBOOK_MODELS = ("gaussian", "discrete")
