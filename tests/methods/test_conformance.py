import pytest

from fedbench import Method
from fedbench.specs import registry
from fedbench.specs.choice import choose
from fedbench.specs.plugin import Kind
from fedbench.testing import CHECKS

VARIANTS = ["coteaching:rate=estimated", "coteaching:rate=oracle", "forward:matrix=oracle"]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("item", [*registry.installed(Kind.METHODS), *VARIANTS])
def test_built_in_methods_conform(item, check):
    check(choose(Method, item).plugin)


@pytest.mark.parametrize("name", registry.installed(Kind.METHODS))
def test_every_value_worth_searching_is_allowed_and_the_default_is_among_them(name):
    method = choose(Method, name).plugin
    for key, declared in method.params.items():
        values = [getattr(method.changed(**{key: value}), key) for value in declared.search]
        assert not values or declared.default in (*values, None)
