"""Rich text for the command line and the app."""
