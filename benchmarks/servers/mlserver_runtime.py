"""Our own model behind MLServer. This file runs in MLServer's environment."""

from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse

import pinnpoint


class Runtime(MLModel):  # type: ignore[misc]
    async def load(self) -> bool:
        self._model = pinnpoint.load(self.name, models=self.settings.parameters.uri, device="cpu")
        self._model.predict()
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        """One tensor holds the whole row, which costs MLServer less than one for each parameter."""
        row = NumpyCodec.decode_input(payload.inputs[0]).tolist()
        result = self._model.predict(**dict(zip(self._model.system.defaults, row, strict=True)))
        return InferenceResponse(
            model_name=self.name, outputs=[NumpyCodec.encode_output("theta", result["theta"])]
        )
