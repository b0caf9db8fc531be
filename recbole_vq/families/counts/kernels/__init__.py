"""The compiled loops of the counting models, which the ranker shares."""
