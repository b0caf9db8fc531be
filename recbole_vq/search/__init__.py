"""Scores, ranks and top k from codes, for evaluation and serving alike."""
