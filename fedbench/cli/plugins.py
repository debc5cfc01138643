"""The commands that list, start and verify plug-ins."""

from typing import Annotated

import typer

from .exits import FAILED


def new(name: Annotated[str, typer.Argument(help="The method's name, and its folder's.")]) -> None:
    """Start a new method as an installable package.

    The package has a working example, its entry point, a test and a CI workflow.

    Example: fedbench new smooth
    """
    from ..starter import new as write_package

    folder = write_package(name)
    print(f"Wrote {folder}/. To try it:\n")
    print(f"    pip install -e ./{folder}")
    print(f"    fedbench run --methods {name.lower()},fedavg --noise uniform:0.5")


def verify(
    method: Annotated[str, typer.Argument(help="A method, such as aura or ./mine.py:MyMethod.")],
) -> None:
    """Run the conformance checks on a method.

    They train it on small generated graphs, and test that it learns and repeats exactly.

    Example: fedbench verify ./mine.py:MyMethod
    """
    from ..testing import conformance

    faults = conformance.verify(method)
    for check, fault in faults.items():
        print(f"ok      {check}" if fault is None else f"FAILED  {check}: {fault}")
    if any(faults.values()):
        raise typer.Exit(FAILED)
    print(f"path    {conformance.training_path(method)}")
    if unused := conformance.never_called(method):
        print(f"note    A short run never called {', '.join(unused)}.")
        print("        If one is meant as a hook, check its spelling and the class's base.")
    if conformance.is_fedavg(method):
        print("note    It predicts exactly as FedAvg does here. If it should not, check that it")
        print("        sets `client` or `server`, and how its hooks are spelt.")


def list_plugins(
    kind: Annotated[
        str | None,
        typer.Argument(
            help="One of methods, datasets, noise, attacks, corruptions, privacy, compressors, "
            "partitions, backbones, optimizers, schedules and boards."
        ),
    ] = None,
    name: Annotated[str | None, typer.Argument(help="The name of a plug-in of that kind.")] = None,
) -> None:
    """List the installed methods, data sets and other plug-ins.

    With a name, show that plug-in's parameters, citation and deviations from its paper.

    Example: fedbench list methods aura
    """
    from ..reports.catalogue import catalogue

    print(catalogue(kind, name))
