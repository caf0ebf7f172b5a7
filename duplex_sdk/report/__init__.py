"""Showing a cast to people."""
