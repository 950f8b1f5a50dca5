"""What the benchmark commands share: the referee, the clients and the tables."""
