"""What an assistant may do: its tools' signatures, and running a builder's functions."""
