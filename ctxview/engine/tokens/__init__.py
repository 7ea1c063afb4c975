"""Counts the tokens of each block, and fits the counts to the sizes that the API reported."""
