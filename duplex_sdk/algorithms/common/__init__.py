"""What learners share: replay, running statistics, flat optimisers and the backends that run updates."""
