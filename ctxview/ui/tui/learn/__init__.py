"""The screens of the course and the sandbox."""
