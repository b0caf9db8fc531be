"""The RecBole model classes, thin over the families' networks and kernels."""

import recbole_vq.plugin.compat  # noqa: F401 (a script may import a model and nothing else of ours)
