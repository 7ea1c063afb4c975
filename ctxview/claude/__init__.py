"""What ctxview knows about Anthropic's products: the rules of the API, and how Claude Code behaves."""
