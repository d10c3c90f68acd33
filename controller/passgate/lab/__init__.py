"""Labs and the experiments that run in them."""
