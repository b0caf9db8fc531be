"""A model in PostgreSQL, which folders on many machines follow. Only such a folder imports this."""
