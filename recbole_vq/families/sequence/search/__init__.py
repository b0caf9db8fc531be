"""Exact search over item codes and over vectors."""
