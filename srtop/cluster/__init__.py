"""Ray Train, Tune, Data and Serve: the only package that imports Ray."""
