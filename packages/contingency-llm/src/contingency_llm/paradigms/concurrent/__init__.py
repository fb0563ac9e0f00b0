"""The benchmark: concurrent schedules, and what is estimated from them."""
