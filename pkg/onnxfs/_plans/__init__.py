"""Each job written once as a generator, and the two drivers that run it."""
