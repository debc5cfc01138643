"""What a run computes on: one thread, and a default device, so that methods never name one."""

import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from ..errors import InputError


def parse_device(given: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:[0-9]+)?", device := str(given).strip().lower()):
        raise InputError(f"unknown device {given!r}. Write cpu, cuda or cuda:N.")
    return device


def check_present(device: str) -> None:
    if device == "cpu":
        return
    if not torch.cuda.is_available():
        cause = "CUDA finds none" if torch.version.cuda else "this torch was built without CUDA"
        raise InputError(f"there is no GPU for --device {device}: {cause}. Use --device cpu.")
    if (torch.device(device).index or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"there is no GPU {device}. Choose from cuda:0 to cuda:{count - 1}.")


def free_on(device: str) -> int:
    """A GPU's free memory, in bytes."""
    return torch.cuda.mem_get_info(torch.device(device).index or 0)[0]


def default_device(device: str) -> AbstractContextManager[Any]:
    # torch's context slows every call, so the CPU goes without.
    return nullcontext() if device == "cpu" else torch.device(device)


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums round differently on several threads, and one run per core is faster anyway."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            yield
    finally:
        torch.set_num_threads(before)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the pools is slow, and only an import can bring a new one."""
    return ThreadpoolController()
