"""Cutting a part out of a model, from its structure alone."""
