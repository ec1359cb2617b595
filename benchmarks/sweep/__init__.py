"""Times every kind of op through every interface, on cases drawn from a seed."""
