from .bayesian import BayesianLearner as BayesianLearner
from .exemplar import ExemplarLearner as ExemplarLearner
from .neural.huggingface import HuggingFaceModel as HuggingFaceModel
from .neural.modules import LSTM as LSTM
from .neural.modules import TorchModule as TorchModule
