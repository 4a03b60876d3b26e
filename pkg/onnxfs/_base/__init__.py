"""What every feature needs: limits, byte ranges, data types, memory, and running jobs."""
