"""ADAP: PPO over a sphere of latents, with a regulariser that makes them act differently."""
