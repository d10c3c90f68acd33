"""The controller: keys and routes from BGP into the data plane."""
