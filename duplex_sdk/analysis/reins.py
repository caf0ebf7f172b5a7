"""Confirming a DUPLEX cast, and reining in the characters that miss the floor, in the contexts where they do."""

import numpy as np
import torch

from duplex_sdk.analysis.evaluation import EPISODES, Evaluator, Record
from duplex_sdk.analysis.figures import Figures, Rein, character_name
from duplex_sdk.analysis.rollouts import CONFIRMATION_SEED, EVALUATION_SEED
from duplex_sdk.contexts import Setting

OWN_SHARES = (0.85, 0.7, 0.55, 0.4, 0.25)  # of a reined character's style; the rest is its partner's
PARTNERS = 3  # the best scorers, among whom a character finds the one that steadies it most


def confirm(evaluator: Evaluator) -> Figures:
    """Blend each character that is not safely above the floor with a stronger one, as little as will do.

    Changes the policy. The figures are never from the episodes that chose the blends.
    """
    policy, contexts, seeds = evaluator.policy, evaluator.contexts, evaluator.seeds(CONFIRMATION_SEED, EPISODES)
    cast, random = evaluator.play_everyone(seeds)
    styles = policy.styles.view(-1, policy.style_size, policy.style_size)
    anchors = [contexts.decode(np.array(anchor), contexts.drawn) for anchor in policy.layout.contexts]
    reins: dict[int, list[Rein]] = {}
    for cell, context in enumerate(evaluator.grid):
        blends = _steadying_blends(evaluator, context, [[record[cell]] for record in cast], [random[cell]], seeds)
        for own, (partner, share) in blends.items():
            blend = share * torch.eye(policy.style_size)[own] + (1 - share) * torch.eye(policy.style_size)[partner]
            styles[[anchor == context for anchor in anchors], own] = blend
            reins.setdefault(own, []).append(Rein(towards=character_name(partner), own_share=share, where=[context]))
    if not reins:
        return evaluator.summarise(cast, random, CONFIRMATION_SEED)
    for own, each in reins.items():
        tightest, where = min(each, key=lambda rein: rein.own_share), [r.where[0] for r in each if r.where[0]]
        evaluator.reins[character_name(own)] = tightest.model_copy(update={"where": where})
    return evaluator.measure(EPISODES, EVALUATION_SEED)


def _steadying_blends(
    evaluator: Evaluator, context: Setting, cast: list[Record], random: Record, seeds: range
) -> dict[int, tuple[int, float]]:
    """For each character that needs one in this context, its partner and the share of itself that it keeps."""
    scores, pure, found = evaluator.scores, evaluator.policy.personalities(), {}
    first, baseline = scores(cast).mean(2), scores([random])[0].mean(1)

    def worst_quality(record: Record) -> float:
        quality = (scores([record])[0].mean(1) - baseline) / (first.max(0) - baseline).clip(min=1e-12)
        return float(np.ma.filled(quality.min(), 0))

    own = np.array([worst_quality(record) for record in cast])
    partners = np.argsort(-own)[:PARTNERS].tolist()
    for share in OWN_SHARES:
        short = np.flatnonzero(evaluator.falls_short(scores(cast), baseline)).tolist()
        pairs = [(i, j) for i in short for j in partners if own[j] > own[i]]
        if not pairs:
            break
        blends = np.array([share * pure[i] + (1 - share) * pure[j] for i, j in pairs])
        for (i, j), record in zip(pairs, evaluator.play(blends, seeds, [context]), strict=True):
            if worst_quality(record) > worst_quality(cast[i]):
                cast[i], found[i] = record, (j, share)
    return found
