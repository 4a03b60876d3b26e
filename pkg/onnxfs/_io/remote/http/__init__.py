"""The rules of HTTP range reads, written once over transports that only move bytes."""
