"""Find the subgroups in a measurement and say where to cut between them."""
