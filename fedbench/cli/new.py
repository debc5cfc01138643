from typing import Annotated

import typer


def new(name: Annotated[str, typer.Argument(help="The method's name, and its folder's.")]) -> None:
    """Write an installable package with a working method, its entry point and a test.

    Example: fedbench new smooth
    """
    from ..starter import new as write_package

    folder = write_package(name)
    print(f"Wrote {folder}/. To try it:\n")
    print(f"    pip install -e ./{folder}")
    print(f"    fedbench run --methods {name.lower()},fedavg --noise uniform:0.5")
