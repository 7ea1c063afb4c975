"""The rules of the Messages API: prompt layout, cache keys, TTLs, lookback, prices and refusals."""
