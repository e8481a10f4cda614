"""Forecasts: a level, a trend and seasons for each series of a table."""
