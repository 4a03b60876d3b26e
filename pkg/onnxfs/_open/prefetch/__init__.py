"""Guesses where the headers of a remote model lie, and fetches them before they are needed."""
