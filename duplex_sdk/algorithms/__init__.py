"""The learners. `registry.py` lists them, and docs/architecture.md tells how to add one."""
