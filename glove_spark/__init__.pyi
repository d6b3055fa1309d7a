# The public names. Each is imported on first use.

from .baselines.job import svd as svd
from .counting.job import count as count
from .describe import info as info
from .document_vectors import embed as embed
from .errors import GloveError as GloveError
from .exchange.add_subwords import add_subwords as add_subwords
from .exchange.exports import export as export
from .exchange.import_counts import import_counts as import_counts
from .exchange.import_vectors import import_vectors as import_vectors
from .fitting import fit as fit
from .ml.estimator import GloVe as GloVe
from .ml.model import GloVeModel as GloVeModel
from .pipeline import run as run
from .planning.plan import Size as Size
from .planning.plan import plan as plan
from .progress import Progress as Progress
from .reporting.page import report as report
from .settings import Cluster as Cluster
from .settings import CountSettings as CountSettings
from .settings import EmbedSettings as EmbedSettings
from .settings import ExportSettings as ExportSettings
from .settings import SvdSettings as SvdSettings
from .settings import TrainSettings as TrainSettings
from .spark.session import start_spark as start_spark
from .storage.counts import Counts as Counts
from .storage.model import Model as Model
from .training.job import train as train
from .vectors.evaluation import evaluate as evaluate
from .vectors.probes import ratios as ratios
from .vectors.vectors import Vectors as Vectors

__version__: str
