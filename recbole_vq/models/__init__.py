"""The RecBole model classes, thin over `recbole_vq.nn`."""
