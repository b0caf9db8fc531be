"""The one protocol by which every model is judged."""
