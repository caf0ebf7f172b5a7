"""Measuring a cast by playing it."""
