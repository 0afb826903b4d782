"""What `pmem analyze` finds out about a model, and the page that shows it."""
