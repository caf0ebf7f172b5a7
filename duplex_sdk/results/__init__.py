"""What is known of a cast: its figures, verdicts, problems and names. Nothing here plays a game."""
