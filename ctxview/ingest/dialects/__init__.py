"""Translates OpenAI-style and Bedrock Converse requests. Each block keeps the path that it was sent at."""
