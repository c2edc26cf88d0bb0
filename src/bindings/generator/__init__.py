"""Reads gpuevent.h into a model, and writes the model out for each of its users."""
