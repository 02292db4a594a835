from genmodel.table.rows import weights_of
from genmodel.workflow.preparation import Setup as Study
from genmodel.workflow.preparation import prepare

__all__ = ["Study", "prepare", "weights_of"]
