"""The names of our Unity package's sensors, in Unity's order. They are no part of the observation."""

TRAIT_PREFIX = "zz_trait_"
CONTROL_SENSORS = {"context": "zzz_context", "personality": "zzz_personality"}
# Marks an episode's first decision for a shipped model. It sorts last, so that ML-Agents throws if an agent lacks it.
START_SENSOR = "zzz_start"
