"""The engine's rounds, one at a time, so that they can take turns with something else."""

from fedbench.evaluation.hand_out import hand_out, held_nodes
from fedbench.evaluation.scoring import Scorer
from fedbench.federation.simulation import Federation


def federation_of(job):
    return Federation(job.method.plugin, hand_out(job.scenario, set()), job.settings, 0)


def scorer_of(job):
    return Scorer(job.scenario, held_nodes(job.scenario, set()), job.settings.metric)


def our_round(job):
    federation, scorer = federation_of(job), scorer_of(job)

    def one_round():
        federation.run_round()
        scorer.add(federation.predict(federation.scored_weights()))

    return one_round
