"""What each fix would save: the recording is rewritten, and sent through the cache again."""
