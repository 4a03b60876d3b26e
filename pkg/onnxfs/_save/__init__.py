"""Writing a model, so that its destination is a whole model at every moment."""
