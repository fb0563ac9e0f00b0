from .categories import CategoryLearning as CategoryLearning
from .concurrent_vi import ConcurrentVI as ConcurrentVI
from .grammar import ArtificialGrammar as ArtificialGrammar
from .rows import Rows as Rows
from .timed import TimedSchedules as TimedSchedules
