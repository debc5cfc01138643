"""Gives every method the same number of trials, and keeps the chosen one as its row."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ..data.splits import Role
from ..errors import InputError
from ..planning.planner import Planner
from ..planning.runs import Run
from ..results.load import record_of, row_of
from ..results.record import Record, Row
from ..results.store import Store
from .trainer import Trainer, kept, stored

TRIALS_FOLDER = "trials"


def by_study(runs: Iterable[Run]) -> list[list[Run]]:
    """The runs that one search serves. A run without a search stands alone."""
    groups = defaultdict(list)
    for run in runs:
        groups[replace(run, seed=run.search_seeds[0]).key].append(run)
    return list(groups.values())


def planned_count(runs: Iterable[Run], save: bool) -> int:
    """How many runs will be trained, if no trial is stored."""
    count = 0
    for group in by_study(runs):
        search = group[0].search
        count += search.trials * len(group[0].search_seeds) if search else 0
        count += len(group) if search is None or search.shared or save else 0
    return count


def check_searchable(planner: Planner, run: Run) -> None:
    for seed in run.search_seeds:
        if not np.isin(Role.VAL, planner.scenario(replace(run, seed=seed)).layout.roles):
            raise InputError(
                f"{run.setup.dataset.item} has no validation node to tune on. Change the split."
            )
    if run.search and run.search.shared and run.seed in run.search_seeds:
        raise InputError(f"--shared searches on the seed {run.seed}. Evaluate on other --seeds.")


def tune(
    trainer: Trainer, runs: Sequence[Run], store: Store | None, save: bool, force: bool
) -> dict[str, Row | Record]:
    """All searches advance together, one trial at a time, so that every worker has work."""
    from ..planning.study import Study  # Optuna takes a while to import

    trials = store and Store(store.folder / TRIALS_FOLDER)
    if trials:
        trials.open_for_writing()
    studies = [(Study(group[0]), group) for group in by_study(runs)]
    known: dict[str, Row | Record] = {}
    while asking := [
        s for s, (run, *_) in studies if run.search and len(s.history) < run.search.trials
    ]:
        asked = [study.ask() for study in asking]
        wanted = [run for each in asked for run in each]
        known |= {} if force else stored(trials, wanted)
        missing = list({run.key: run for run in wanted if run.key not in known}.values())
        trainer.progress.skip(len(wanted) - len(missing))
        known |= trainer.train(missing, trials, save=False)
        for study, each in zip(asking, asked, strict=True):
            study.tell([row_of(known[run.key]) for run in each])

    results, finals = {}, []
    for study, group in studies:
        values, (best, *_) = study.best
        failed = [row for _, rows in study.history for row in rows if row.status == "failed"]
        for run in (replace(run, chosen=values) for run in group):
            if failed:  # a search with a hole would have had a smaller budget than its rivals'
                error = f"its trial {failed[0].method} failed: {failed[0].error}"
                results[run.key] = kept(trainer.planner.job(run).failure(error), store)
            elif save or run.seed != best.seed:
                finals.append(run)
            else:
                record = record_of(known[best.key], trials)
                results[run.key] = kept(replace(record, row=replace(best, **run.columns())), store)
    return results | trainer.train(finals, store, save)
