"""The tables that logic analyzers, oscilloscopes and loggers export."""
