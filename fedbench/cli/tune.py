from typing import Any

from .flags import RUN, given, switch, taking, text
from .run import show

BUDGET = {
    "trials": text("N", "For each method; the first is its default. Default: 12."),
    "shared": switch("--shared", "One configuration for each setting, chosen on separate seeds."),
}


@taking(BUDGET, *RUN)
def tune(**flags: Any) -> None:
    """Search parameters with the same budget for every method.

    Each seed's row is the trial that is best on that seed's own validation labels.

    Example: fedbench tune --methods aura,fedavg --noise pair:0.2 --trials 12
    """
    from .. import api

    show(api.tune(**given(flags)))
