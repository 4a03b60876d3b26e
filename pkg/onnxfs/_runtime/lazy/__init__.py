"""Look-up tables that stay in their file. Each run gets only the rows that it needs."""
