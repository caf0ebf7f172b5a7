"""A run on disk: its folder, checkpoints and figures, and the migration of older formats."""
