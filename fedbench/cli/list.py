from typing import Annotated

import typer


def list_plugins(
    kind: Annotated[
        str | None,
        typer.Argument(
            help="methods, datasets, noise, attacks, corruptions, privacy, partitions, "
            "backbones, optimizers or schedules."
        ),
    ] = None,
    name: Annotated[str | None, typer.Argument(help="One of that kind.")] = None,
) -> None:
    """Show what is installed; with a name, its parameters, citation and departures.

    Example: fedbench list methods aura
    """
    from ..reports.catalogue import catalogue

    print(catalogue(kind, name))
