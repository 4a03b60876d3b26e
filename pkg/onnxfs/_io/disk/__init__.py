"""Files on disk, or in Emscripten's file system."""
