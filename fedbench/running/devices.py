"""Where tensors live. A run makes its device torch's default, so methods never name one."""

import re
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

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


def default_device(device: str) -> AbstractContextManager[Any]:
    # torch's context slows every call, so the CPU goes without.
    return nullcontext() if device == "cpu" else torch.device(device)
