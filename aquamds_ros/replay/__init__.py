"""Runs a recording through the same Processor as the node, into files or a bag."""
