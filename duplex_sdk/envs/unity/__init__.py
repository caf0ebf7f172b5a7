"""Unity ML-Agents scenes as a World. Importing this package makes `mlagents_envs` importable."""

from duplex_sdk.envs.unity.compatibility import repair_mlagents_envs

repair_mlagents_envs()
