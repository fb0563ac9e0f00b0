"""The works that the generated methods cite."""

from __future__ import annotations

import re

_JEAB = "Journal of the Experimental Analysis of Behavior"
_BY_CITATION = {
    "Baum, 1974": "Baum, W. M. (1974). On two types of deviation from the matching law: Bias and "
    f"undermatching. {_JEAB}, 22(1), 231–242. "
    "https://doi.org/10.1901/jeab.1974.22-231",
    "Davison, 2021": "Davison, M. (2021). Concurrent schedules: How responses per reinforcer "
    f"affects estimates of sensitivity to reinforcement. {_JEAB}, 116(1), 114–123. "
    "https://doi.org/10.1002/jeab.694",
    "Lai & Gershman, 2021": "Lai, L., & Gershman, S. J. (2021). Policy compression: An information "
    "bottleneck in action selection. Psychology of Learning and Motivation, 74, 195–232. "
    "https://doi.org/10.1016/bs.plm.2021.02.004",
    # These are known here by author and year alone, so the reader must complete them.
    "Lau & Glimcher, 2005": "Lau & Glimcher (2005), for the regression on earlier choices.",
    "Nosofsky, 1986": "Nosofsky (1986), for the exemplar learner.",
    "Reber, 1967": "Reber (1967), for the grammar.",
    "Shepard et al., 1961": "Shepard, Hovland & Jenkins (1961), for the six types of category.",
}


def references(methods: str) -> list[str]:
    """The known works that a text cites as "(Baum, 1974)" or "Baum (1974)", in author order."""
    text = re.sub(r" \((\d{4})\)", r", \1", methods)
    return [reference for citation, reference in _BY_CITATION.items() if citation in text]
