"""Studies: models crossed with settings, run as one."""
