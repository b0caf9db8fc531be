"""The gate, by which `fit` keeps a clearly worse version out of service."""
