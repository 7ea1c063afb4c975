"""The command line. arguments.py declares the commands, and commands/ runs them."""
