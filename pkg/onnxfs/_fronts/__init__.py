"""What people look at: the command line and notebook display, built on the public API."""
