"""One subject's verdict on concurrent schedules, and differences between subjects."""
