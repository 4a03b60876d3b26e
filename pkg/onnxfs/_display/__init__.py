"""How models and progress are shown, in notebooks and terminals."""
