"""The data types that every layer shares, and the tables of miss kinds and check rules."""
