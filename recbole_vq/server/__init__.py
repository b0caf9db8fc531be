"""The HTTP server and its explorer page."""
