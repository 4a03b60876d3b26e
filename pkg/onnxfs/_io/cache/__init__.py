"""Keeps fetched ranges between runs."""
