"""The simulation that a deployed app must equal."""

from itertools import accumulate

from fedbench.data.scaler import Scaler
from fedbench.sites.plan import Plan, read_schema
from fedbench.sites.site import Site
from fedbench.testing.federations import Trial
from fedbench.text import read_toml


def plan_of(app):
    config = read_toml(app / "pyproject.toml")["tool"]["flwr"]["app"]["config"]
    return Plan.of(config, read_schema(app / "schema.toml"))


def simulated(plan, configs):
    sites = [Site(plan, config) for config in configs]
    sums = [site.introduce().sums for site in sites]
    first_ids = accumulate((int(each[0, 0]) for each in sums[:-1]), initial=0)
    holdings = [s.holding(Scaler.of(sum(sums)), n) for s, n in zip(sites, first_ids, strict=True)]
    return Trial(plan.method.plugin, holdings, plan.settings, plan.seed)
