"""Whether a new run can start warm from an old one. Each function gives the reason why not, or None."""

from duplex_sdk.algorithms.registry import algorithm_of
from duplex_sdk.config import Config
from duplex_sdk.spec.spaces import Layout

CHANGED = "Cannot start from a run with a change to {}. Undo it, or train without --from."


def as_wide_as(config: Config, old: Config) -> Config:
    """The config with the old run's width, unless it names one."""
    if "width" in config.algorithm.model_fields_set:
        return config
    return config.model_copy(update={"algorithm": config.algorithm.model_copy(update={"width": old.algorithm.width})})


def misfit(config: Config, old: Config) -> str | None:
    for each in (config, old):
        if algorithm_of(each).warm_start is None:
            return (
                f"--from is not for {each.algorithm.name.upper()} runs. Train without it, or fit the cast to a "
                "changed game with `duplex adapt`."
            )
    for what, current, former in (
        ("cast.size", config.cast.size, old.cast.size),
        ("algorithm.name", config.algorithm.name, old.algorithm.name),
        ("algorithm.width", config.algorithm.width, old.algorithm.width),
        ("observation.history", config.observation.history, old.observation.history),
        ("observation.entities", set(config.observation.entities), set(old.observation.entities)),
    ):
        if current != former:
            return CHANGED.format(what)
    return None


def layout_misfit(layout: Layout, old: Layout) -> str | None:
    if layout.actions != old.actions:
        return CHANGED.format("the actions")
    if layout.fields("image", "entities") != old.fields("image", "entities"):
        return CHANGED.format("the images and entity lists")
    names = [field.name for field in layout.observations]
    old_names = [field.name for field in old.observations]
    if set(names).isdisjoint(old_names):
        return (
            f"Cannot start from a run that saw {', '.join(old_names)}, since the game now gives {', '.join(names)}. "
            "Inputs are matched by name, so keep the old ones where they were, or train without --from."
        )
    return None
