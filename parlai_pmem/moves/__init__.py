"""The moves that users make in every domain, such as a yes or a request for help."""
