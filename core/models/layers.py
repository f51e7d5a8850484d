"""What every model needs around its API, which makes only one try."""

from core.models.origins import OriginModel
from core.models.pictures import PictureModel
from core.models.retries import RetryingModel
from core.ports.model import Model
from core.settings.model_access import ModelAccess


def with_common_layers(model: Model, access: ModelAccess) -> Model:
    model = RetryingModel(model)
    model = PictureModel(model, access.images)
    return OriginModel(model, access)
