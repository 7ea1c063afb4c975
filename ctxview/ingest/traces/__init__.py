"""Reads the traces of OpenTelemetry, Langfuse, LangSmith and LiteLLM."""
