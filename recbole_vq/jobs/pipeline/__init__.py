"""The one way to train: corpus, split, model, ranker, test, refit, publish."""
