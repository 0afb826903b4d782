"""The assistant over HTTP and in a browser, and the blind comparison of two by people."""
