"""The process that loads a driver. It may crash or hang, so it reports each step as it starts."""
