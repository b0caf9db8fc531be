"""Workarounds for RecBole that no subclass can hold."""
