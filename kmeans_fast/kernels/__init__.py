"""The compiled inner loops, written once and built for each instruction set."""
