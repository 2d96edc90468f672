from .checkpoints import HEAD_PARTS as HEAD_PARTS
from .checkpoints import KINDS as KINDS
from .checkpoints import Saved as Saved
from .checkpoints import with_alpha as with_alpha
from .prefix_lm import check_encoder as check_encoder
from .training import Trainer as Trainer
from .training import restore as restore
from .tuning import Judge as Judge
