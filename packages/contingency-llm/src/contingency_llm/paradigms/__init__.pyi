from .categories import CategoryLearning as CategoryLearning
from .concurrent.baited import ConcurrentVI as ConcurrentVI
from .concurrent.timed import TimedSchedules as TimedSchedules
from .grammar import ArtificialGrammar as ArtificialGrammar
from .rows import Rows as Rows
