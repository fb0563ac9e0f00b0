from .categories import CategoryLearning as CategoryLearning
from .concurrent.baited import ConcurrentVI as ConcurrentVI
from .concurrent.timed import TimedSchedules as TimedSchedules
from .grammar import ArtificialGrammar as ArtificialGrammar
from .procedures.amounts import Amounts as Amounts
from .procedures.foraging import Foraging as Foraging
from .procedures.melioration import Melioration as Melioration
from .rows import Rows as Rows
