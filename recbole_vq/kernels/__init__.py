"""How a loop is compiled, cached and shared among threads. Each kernel lives beside what it serves."""
