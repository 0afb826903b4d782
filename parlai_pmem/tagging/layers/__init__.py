"""The parts that the network of SSDMN is made of."""
