"""The RecBole model classes, thin over `recbole_vq.nn`."""

import recbole_vq.compat  # noqa: F401 (a script may import a model and nothing else of ours)
