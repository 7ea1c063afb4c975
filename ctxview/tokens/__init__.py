"""How many tokens each block takes."""
