"""An HTTP host that misbehaves on request, as real ones do. See `behaviour.Behaviour`."""
