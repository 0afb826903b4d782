"""`-m pmem` and `-m ssdmn`: options, messages and metrics around the two models."""
