"""Neural subjects: the only modules that import torch."""
