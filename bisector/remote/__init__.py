"""Other machines: a test host over ssh, and build workers through Dask."""
