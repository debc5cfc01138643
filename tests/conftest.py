import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def _no_network_and_no_user_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEDBENCH_OFFLINE", "1")
        patch.setenv("FEDBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("FEDBENCH_MIRROR", raising=False)
        yield
