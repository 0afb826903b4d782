"""The `pmem` command."""
