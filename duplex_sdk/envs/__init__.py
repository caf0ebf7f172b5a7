"""Games behind one interface, the `World`: rows of agents that need a decision, and rows that finished.

`open.open_world` makes one from a config. There are two kinds:

- `matches.MatchWorld` plays `Copies` of a game, each of which can be seeded and reset alone.
- `scenes.SceneWorld` plays `Scene`s, whose agents come and go by themselves.

`python`, `unity` and `workers` supply the copies and the scenes, and `translation` turns their values into rows.
"""
