"""Opening what format 1 stored. Each function gives one file's contents as the present format has them."""

import re
from typing import Any

import numpy as np

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.evaluation.crowds import with_crowd
from duplex_sdk.results.figures import VISIBLE
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.scorebook import RANDOM
from duplex_sdk.results.verdicts import STANDARD_ERRORS
from duplex_sdk.spec.personality import at_full_skill
from duplex_sdk.spec.sphere import Sphere

Json = dict[str, Any]

# Each name is changed by the first of these patterns that matches it.
CHECKPOINT_NAMES = {
    r"coach\.balance\.freedom": "controller.constraint.lambda",
    r"coach\.balance\.scale": "controller.constraint.chi",
    r"coach\.balance\.share": "controller.constraint.beta",
    r"coach\.balance\.multiplier": "controller.constraint.mu",
    r"coach\.cast\.evidence": "controller.stats.counts",
    r"coach\.cast\.means": "controller.stats.means",
    r"coach\.random\.evidence": "controller.baseline.counts",
    r"coach\.random\.means": "controller.baseline.means",
    r"coach\.headings": "controller.directions",
    r"coach\.(\w+)": r"controller.\1",
    r"coached_steps": "refreshed_steps",
    r"head_start": "progress_offset",
    r"styles": "sampler.styles",
    r"on_trial": "sampler.rated_character",
    r"trials": "sampler.ratings",
    r"finale": "game.pays_at_end",
    r"senses\.(.+)": r"game.obs.\1",
    r"gains\.(\w+)": r"game.cumulants.\1",
    r"level\.(\w+)": r"game.value_offset.\1",
    r"(horizon|measured_rows|endings\.\w+|events\.\w+)": r"game.\1",
    r"networks\.(actor|critic|value)": r"params.\1.weights",
    r"networks\.(actor|critic|value)_(momentum|square|steps)": r"params.\1.\2",
    r"networks\.log_temperature": "params.log_alpha.weights",
    r"networks\.log_temperature_(\w+)": r"params.log_alpha.\1",
    r"networks\.target": "params.target_critic",
    r"networks\.shipped": "params.ema_actor",
    r"networks\.rate": "hyper.lr",
    r"networks\.endings": "hyper.terminal_values",
    r"networks\.(stick|button)_entropy": r"hyper.\1_target_entropy",
    r"networks\.sense_(\w+)": r"hyper.obs_\1",
    r"networks\.gain_(\w+)": r"hyper.cumulant_\1",
    r"networks\.priorities": "hyper.objective_weights",
    r"networks\.(\w+)": r"hyper.\1",
}
WEIGHT_NAMES = {
    r"actor\.perception\.(.+)": r"actor.encoder.\1",
    r"encoder\.(\w+)": r"normaliser.\1",
    r"lapses": "personality.impairments",
    r"turns": "personality.dial_curves",
    r"latents": "personality.latents",
    r"styles": "personality.reins",
    r"steadying": "personality.blend_correction.pairs",
    r"steadiest": "personality.blend_correction.steadiest",
}
# What format 1 had nothing like. It begins as in a new run; SOAP's first axes, for one, make it format 1's plain Adam.
BEGUN_AFRESH = re.compile(
    r"stopping\.\w+|learner\.game\.(has_company|is_sparse|weighted_length)|"
    r"learner\.(params\.\w+_axes|controller\.recent|game\.changes|curve|roamers|search|pacer|horizon)\.\w+"
)
LEAST_DIAL_EPISODES = 3  # that format 1 played at each setting of a dial


def migrated_description(old: Json) -> Json:
    """run.json. Format 1 knew neither its game's files nor its tuning, and guessed an image's axes from its shape."""
    observations = []
    for field in old["layout"]["observations"]:
        is_coloured = field["kind"] == "image" and len(field["shape"]) == 3
        observations.append(field | {"channels_last": not is_coloured or field["shape"][2] <= field["shape"][0]})
    actions = [field | {"channels_last": True} for field in old["layout"]["actions"]]
    layout = old["layout"] | {"observations": observations, "actions": actions}
    return old | {"folder": None, "game": {}, "tuning": {}, "layout": layout}


def migrated_checkpoint(old: State, fresh: State) -> State:
    """`fresh` is a new run's state, for a caller that is going to train on."""
    learner = {name.removeprefix("learner."): array for name, array in old.items() if name.startswith("learner.")}
    learner = _renamed(learner, CHECKPOINT_NAMES)
    del learner["game.value_offset.recent"]
    if "hyper.coefficients" in learner:  # ADAP's
        entropy, sameness = np.split(learner.pop("hyper.coefficients"), 2)
        learner |= {"hyper.entropy_coefficient": entropy, "hyper.sameness_coefficient": sameness}
        learner["stage"] = learner["learned_progress"]
    else:
        _migrate_duplex(learner)
    rest = {name: array for name, array in old.items() if not name.startswith("learner.")}
    added = {name: array for name, array in fresh.items() if BEGUN_AFRESH.fullmatch(name)}
    return rest | added | {f"learner.{name}": array for name, array in learner.items()}


def _migrate_duplex(learner: State) -> None:
    """Format 1's critic gave values as they are, less an offset that its reward's centre still holds."""
    del learner["hyper.terminal_values"]
    heads = 1 + len(learner["hyper.discounts"])
    random_return, random_length = learner["controller.baseline.means"][..., :2].mean((0, 1))
    learner |= {
        "stage": learner["controller.progress"],
        "lr_stage": learner.pop("controller.progress"),
        "is_opening": np.zeros((), bool),
        "exploring_actor": learner["params.actor.weights"],
        "shipped_actor": learner["params.ema_actor"],
        "params.target_moments": np.zeros((2, heads), np.float32),
        "hyper.critic_lr": learner["hyper.lr"],
        "hyper.tau": np.zeros(1, np.float32),  # until the first refresh
        "hyper.most_log_alpha": np.zeros(1, np.float32),  # likewise
        "hyper.value_centre": np.zeros(heads, np.float32),
        "hyper.value_scale": np.ones(heads, np.float32),
        "curve.random": np.array([random_return, 0]),
        "curve.random_length": np.array(random_length),
        "horizon.stretch": np.ones(()),
        "horizon.random_pace": np.array(random_return / max(random_length, 1)),
    }
    if "controller.constraint.beta" in learner:
        learner["controller.constraint.boost"] = np.ones_like(learner["controller.constraint.beta"])


def migrated_weights(old: State) -> State:
    if "latents" in old:  # ADAP's cast also held the tables of a cast of weights, unused
        old = {name: array for name, array in old.items() if name not in ("styles", "steadying", "steadiest")}
    return _renamed(old, WEIGHT_NAMES)


def migrated_outcome(old: Json, old_weights: State) -> Json:
    """Format 1 kept a cast's figures, where later formats keep the scorebook that they come from."""
    figures = old["figures"]
    pages = [_page(part) for part in figures["by_context"] or [figures]]
    if figures["crowd_return"] is not None:  # ADAP's, over the whole sphere and all contexts
        for samples in (page["samples"] for page in pages):
            crowd = {"mean_return": figures["crowd_return"], "return_error": 0}
            samples[_whole_sphere(old_weights["latents"])] = samples["lead"] | crowd
    pages += [{"context": context} for context in figures["unmeasured"]]
    dials = [_dial(dial, figures, old["trait_scales"][dial["name"]]) for dial in old["controls"]["dials"]]
    lapses = old_weights["lapses"]  # a straight line, unless it was calibrated
    return {
        "steps": old["steps"],
        "seconds": old["seconds"],
        "budget_seconds": old["seconds"],
        "hurried": False,
        "still_rising": False,
        "trait_scales": old["trait_scales"],
        "trained_on": {},
        "book": {"seed": figures["seed"], "pages": pages},
        "game": None,
        "reins": {c["name"]: c["reined_in"] for c in figures["characters"] if c["reined_in"]},
        "controls": {"dials": dials},
        "calibrated": not np.allclose(lapses, np.linspace(0, 1, lapses.shape[1])),
        "crowd_reach": 1,
        "names": None,
    }


def _renamed(arrays: State, names: dict[str, str]) -> State:
    def new_name(name: str) -> str:
        matches = ((re.fullmatch(pattern, name), new) for pattern, new in names.items())
        return next((match.expand(new) for match, new in matches if match), name)

    return {new_name(name): array for name, array in arrays.items()}


def _whole_sphere(latents: np.ndarray) -> str:
    """That crowd's entry in a scorebook."""
    space = Sphere(latents.shape[1], latent_from=None if latents.any() else "the game")
    return str(with_crowd(Lineup.of_trained(at_full_skill(latents)), space, reach=1).crowd_player)


def _page(figures: Json) -> Json:
    blank = {"episodes": figures["episodes"], "scatter": figures["scatter"], "returns": {}, "late_seeds": []}
    kept = ("mean_return", "return_error", "episode_length", "timed_out", "traits", "trait_errors")
    samples = {c["name"]: blank | {key: c[key] for key in kept} for c in figures["characters"]}
    constant = figures["constant_traits"]
    # Of random play's error, only the verdict was kept: whether it could explain the best character's lead.
    lead_of_best = abs(figures["best_return"] - figures["random_return"])
    samples[RANDOM] = samples["lead"] | {
        "mean_return": figures["random_return"],
        "return_error": 0 if figures["learned"] else lead_of_best / STANDARD_ERRORS,
        "traits": {name: samples["lead"]["traits"][name] for name in constant},
        "trait_errors": dict.fromkeys(constant, 0),
    }
    return {"context": figures["context"], "unseen": figures["unseen"], "samples": samples}


def _dial(dial: Json, figures: Json, scale: float) -> Json:
    """It had one verdict for the whole cast, and no errors. Those given are the characters' own, on fewer episodes."""
    characters = figures["characters"]
    widening = np.sqrt(figures["episodes"] / LEAST_DIAL_EPISODES)
    span = abs(figures["best_return"] - figures["random_return"]) or 1
    settings = len(dial["settings"])
    return {
        **{key: dial[key] for key in ("name", "settings", "values", "qualities")},
        "characters": [character["name"] for character in characters],
        "value_errors": [[widening * c["trait_errors"][dial["name"]]] * settings for c in characters],
        "quality_errors": [[widening * c["return_error"] / span] * settings for c in characters],
        "moves": [dial["works"] and row[-1] - row[0] > VISIBLE * scale for row in dial["values"]],
        "held_back": [False] * len(characters),
    }
