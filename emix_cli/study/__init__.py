"""Many runs: starting them together, and reporting on them."""
