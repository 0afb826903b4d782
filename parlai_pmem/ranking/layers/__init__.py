"""The parts that the policy's network is made of."""
