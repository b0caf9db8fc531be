"""Many runs: a comparison, its report, and a search for settings."""
