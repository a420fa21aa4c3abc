"""Graph text formats: DOT, dagitty and bnlearn model strings."""
