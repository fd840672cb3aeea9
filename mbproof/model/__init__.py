"""Models: a transition matrix and rewards, exactly, and the interface of their families."""

from mbproof.model.family import MarkovFamily, ModelLike, model_of
from mbproof.model.loading import BUILTINS, load
from mbproof.model.member import Member
from mbproof.model.model import Model

__all__ = ["BUILTINS", "MarkovFamily", "Member", "Model", "ModelLike", "load", "model_of"]
