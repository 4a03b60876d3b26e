"""Words every layer shares: errors, limits, byte ranges, data types and plan steps."""
