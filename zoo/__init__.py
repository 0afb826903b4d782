"""The zoo's cards, and the weights of the models that ship with the package."""
