"""A window network as a PyTorch module. It serves on accelerators, and is the kernel's reference."""

import numpy as np
import torch
from torch import Tensor, nn

from pinnpoint.checkpoint import Tensors
from pinnpoint.networks.units import unit_matrix
from pinnpoint.networks.windows.chain import Chain, Window, flush
from pinnpoint.networks.windows.layout import Layout
from pinnpoint.system import System


class WindowModule(nn.Module):
    def __init__(self, system: System, layout: Layout, tensors: Tensors) -> None:
        super().__init__()
        self._layout, self._chain = layout, Chain(system, layout, torch)
        units, weights, split = (
            tensors["units"].astype(np.int64),
            tensors["weights"],
            len(layout.state_inputs),
        )
        self._state_units, by_state = np.unique(units[:, :split], axis=0, return_inverse=True)
        self._row_units, by_row = np.unique(units[:, split:], axis=0, return_inverse=True)
        dense = np.zeros((len(self._row_units), *weights.shape[1:], len(self._state_units)))
        dense[by_row, ..., by_state] = weights
        self.weights = nn.Parameter(torch.tensor(dense), requires_grad=False)
        """(row units, coordinates, coefficients, state units)."""

    def forward(self, parameters: Tensor, t: Tensor, outputs: list[int]) -> tuple[Tensor, Tensor]:
        """(outputs, rows, times) and the estimate, from `parameters`, (parameters, rows)."""
        chain, layout, columns = self._chain, self._layout, list(parameters)
        ones, t_last = torch.ones_like(columns[0]), t.max()
        pace, state = chain.start(columns)
        pace, errors = pace * ones, chain.no_errors(state)
        values = chain.row_inputs(0.0, state, columns)
        row_units = unit_matrix(torch, layout.row_inputs, values, self._row_units, ones)
        starts, series = [], []
        for index in range(int((t_last * pace).max()) + 1):
            values = chain.state_inputs(index / pace, state, columns)
            state_units = unit_matrix(torch, layout.state_inputs, values, self._state_units, ones)
            coefficients = (self.weights @ state_units * row_units[:, None, None]).sum(0)
            window = Window(index, pace, state, [list(row) for row in coefficients])
            errors = chain.carry(errors, window, columns, t_last)
            starts.append(torch.stack(state))
            series.append(coefficients)
            state = [flush(torch, window.output(i, 1.0)) for i in range(len(state))]

        position = pace[:, None] * t
        places = position.long()

        def at_times(by_window: Tensor) -> Tensor:
            return by_window.gather(1, places)

        window = Window(
            places,
            pace[:, None],
            [at_times(value) for value in torch.stack(starts, -1)],
            [[at_times(value) for value in row] for row in torch.stack(series, -1)],
        )
        trajectories = torch.stack([window.output(i, position - places) for i in outputs])
        return trajectories, chain.estimates(errors, columns, t_last)[2 * max(outputs) >= len(state)]
