"""What every family's search shares: hiding, ranks and the exact top k."""
