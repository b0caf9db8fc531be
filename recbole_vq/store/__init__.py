"""The model folder, its versions, and the log of events that it holds."""
