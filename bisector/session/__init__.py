"""From a question to a result, in a real work directory."""
