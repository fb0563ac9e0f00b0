"""The works that the generated methods cite."""

from __future__ import annotations

import re

_JEAB = "Journal of the Experimental Analysis of Behavior"
_BY_CITATION = {
    "Baum, 1974": "Baum, W. M. (1974). On two types of deviation from the matching law: Bias and "
    f"undermatching. {_JEAB}, 22, 231–242.",
    "Davison, 2021": "Davison, M. (2021). Concurrent schedules: How responses per reinforcer "
    f"affects estimates of sensitivity to reinforcement. {_JEAB}, 116, 114–123.",
    "Lai & Gershman, 2021": "Lai, L., & Gershman, S. J. (2021). Policy compression: An information "
    "bottleneck in action selection. Psychology of Learning and Motivation, 74, 195–232.",
    "Lau & Glimcher, 2005": "Lau & Glimcher (2005), for the regression on earlier choices.",
    "Nosofsky, 1986": "Nosofsky, R. M. (1986). Attention, similarity, and the identification–"
    "categorization relationship. Journal of Experimental Psychology: General, 115, 39–57.",
    "Reber, 1967": "Reber, A. S. (1967). Implicit learning of artificial grammars. Journal of "
    "Verbal Learning and Verbal Behavior, 6, 855–863.",
    "Shepard et al., 1961": "Shepard, R. N., Hovland, C. I., & Jenkins, H. M. (1961). Learning and "
    "memorization of classifications. Psychological Monographs, 75(13), 1–42.",
}


def references(methods: str) -> list[str]:
    """The known works that a text cites as "(Baum, 1974)" or "Baum (1974)", in author order."""
    text = re.sub(r" \((\d{4})\)", r", \1", methods)
    return [reference for citation, reference in _BY_CITATION.items() if citation in text]
