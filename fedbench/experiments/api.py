"""`fedbench.run`: the whole way from a grid to a leaderboard."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext
from pathlib import Path

from ..graphs.sources import Sources
from ..reports.markdown import leaderboard
from ..results.load import Results
from ..results.record import Record
from ..results.store import Store
from ..results.table import to_csv
from . import plan
from .debug import debugged, unblamed
from .grid import Entries, Grid, command, parse_count
from .pool import affordable_workers, run_in_workers
from .progress import tracked

logger = logging.getLogger("fedbench")


def run(
    methods: Entries,
    *,
    datasets: Entries | None = None,
    noise: Entries = "none",
    clients: int | str | Iterable[int] = 10,
    seeds: int | str | Iterable[int] = 5,
    sweep: str | Iterable[str] = (),
    protocol: str = "robust",
    out: str | Path | None = "results",
    jobs: int | str | None = None,
    data_dir: str | Path | None = None,
    offline: bool = False,
    save: bool = False,
    debug: bool = False,
    progress: bool = True,
    **settings: object,
) -> Results:
    """Runs what `out` lacks of a grid, writes the leaderboard there, and returns the grid's runs.

    The arguments are the flags of `fedbench run`; `settings` are those that override the protocol,
    such as `rounds=50`. A list may be a Python list or comma-separated text, and a plug-in may be
    an item, a class or an instance. With `out=None` nothing is stored.

    `save` keeps the selected round's weights and predictions. `debug` reuses no stored run, trains
    in this process, prints every round, and lets a plug-in's exception through.

    Bad input raises `InputError` before any training. A run that fails is returned as failed.
    """
    workers = None if jobs is None else parse_count("jobs", jobs)
    with unblamed() if debug else nullcontext():
        grid = Grid.parse(
            methods=methods,
            datasets=plan.DEFAULT_DATASET if datasets is None else datasets,
            noise=noise,
            clients=clients,
            seeds=seeds,
            sweep=sweep,
            protocol=protocol,
            **settings,
        )
        store = None if out is None else Store(Path(out).expanduser())
        sources = Sources.from_environment(data_dir, offline)
        if datasets is None:
            grid, graphs = plan.load_default(grid, sources)
        else:
            graphs = plan.load_graphs(grid, sources)
        runs = plan.runs(grid, graphs)
        records = _reuse(store, runs, save) if store and not debug else {}
        missing = plan.prepare([run for run in runs if run.key not in records], graphs, save)

    if store:
        store.check_writable()
        _describe(store, grid)
        _reinstate(store, records.values())
    workers = workers or affordable_workers(missing)
    try:
        with closing(debugged(missing) if debug else run_in_workers(missing, workers)) as finished:
            for record in tracked(finished, len(missing), show=progress and not debug):
                records[record.row.key] = store.save(record) if store else record
    finally:  # after Ctrl-C too, the tables show every finished run
        if store:
            _publish(store)

    ordered = sorted(records.values(), key=lambda record: record.row.order)
    rebuild = command(grid.described_from(Path()), store.folder if store else None)
    return Results(
        ordered, leaderboard([r.row for r in ordered], [rebuild], "To rebuild it:"), store
    )


def _reuse(store: Store, runs: Sequence[plan.Run], save: bool) -> dict[str, Record]:
    found = {run.key: store.finished(run.key, run.fingerprint) for run in runs}
    records = {
        key: record
        for key, record in found.items()
        # A run that diverged at once has no selected round to save.
        if record and (not save or record.row.round is None or store.has_saved(record.row))
    }
    if records:
        logger.info("%d of %d runs are already in %s.", len(records), len(runs), store.folder)
    return records


def _reinstate(store: Store, reused: Iterable[Record]) -> None:
    """After an edit is undone, the earlier version's runs are the current ones again."""
    superseded = {(row.key, row.fingerprint) for row in store.rows()[1]}
    for record in reused:
        if (record.row.key, record.row.fingerprint) in superseded:
            store.save(record)


def _describe(store: Store, grid: Grid) -> None:
    methods = {
        method.title: {
            "summary": method.plugin.summary(),
            "citation": method.plugin.citation,
            "departures": list(method.plugin.departures),
        }
        for method in grid.methods
    }
    store.describe(grid.described_from(store.folder), methods)


def _publish(store: Store) -> None:
    current, superseded = store.rows()
    if superseded:
        logger.warning(
            "%d stored runs of %s came from other code. They are kept, but left out of the tables.",
            len(superseded),
            ", ".join(sorted({row.method for row in superseded})),
        )
    # Paths in suite.toml start from the folder, so its commands are for running there.
    commands = [command(grid, Path()) for grid in store.grids]
    store.write(store.folder / "results.csv", to_csv(current))
    store.write(
        store.folder / "leaderboard.md",
        leaderboard(current, commands, "To rebuild it, in this folder:", len(superseded)),
    )
