"""Writes expected_recurrent.txt: PyTorch's recurrent layers, in float64, over three steps of SGD.

Run it after changing an example. The tests read only the file, and so need no PyTorch.
"""

from pathlib import Path

import torch
from make_expected import write
from torch import nn
from torch.nn.utils import rnn

TIME, BATCH, INPUTS, HIDDEN = 4, 3, 2, 3
LENGTHS = torch.tensor([2, 4, 1])


def coarse(*shape):
    """Multiples of 1/16, which print briefly."""
    return torch.randint(-12, 13, shape).double() / 16


def example(layer, state_shape, lengths=None):
    layer = layer.double()
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.copy_(coarse(*parameter.shape))
    tensors = {name: parameter.detach().clone() for name, parameter in layer.named_parameters()}
    is_cell = isinstance(layer, nn.RNNCellBase)
    x = coarse(BATCH, TIME, INPUTS) if not is_cell and layer.batch_first else coarse(TIME, BATCH, INPUTS)
    has_pair = isinstance(layer, nn.LSTM | nn.LSTMCell)
    first = [coarse(*state_shape) for _ in range(1 + has_pair)]

    def run():
        state = tuple(first) if has_pair else first[0]
        if is_cell:
            rows = []
            for row in x:
                state = layer(row, state)
                rows.append(state[0] if has_pair else state)
            output = torch.stack(rows)
        elif lengths is None:
            output, state = layer(x, state)
        else:
            output, state = layer(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False), state)
            output = rnn.pad_packed_sequence(output)[0]
        return output, torch.stack(state) if has_pair else state[None]

    optimizer = torch.optim.SGD(layer.parameters(), lr=0.125)
    for _ in range(3):
        optimizer.zero_grad()
        output, state = run()
        (output.square().mean() + state.sin().mean()).backward()
        optimizer.step()
    output, state = run()
    trained = {f"trained.{name}": parameter for name, parameter in layer.named_parameters()}
    return {**tensors, "x": x, "first": torch.stack(first), "output": output, "last": state, **trained}


def layers():
    torch.manual_seed(0)
    sizes, deep = (INPUTS, HIDDEN), {"num_layers": 2, "bidirectional": True}
    yield from {
        "RNN": example(nn.RNN(*sizes), (1, BATCH, HIDDEN)),
        "RNN relu": example(
            nn.RNN(*sizes, nonlinearity="relu", bias=False, batch_first=True), (1, BATCH, HIDDEN)
        ),
        "LSTM": example(nn.LSTM(*sizes, **deep), (4, BATCH, HIDDEN), LENGTHS),
        "GRU": example(nn.GRU(*sizes, bidirectional=True), (2, BATCH, HIDDEN), LENGTHS),
        "LSTMCell": example(nn.LSTMCell(*sizes), (BATCH, HIDDEN)),
        "GRUCell": example(nn.GRUCell(*sizes), (BATCH, HIDDEN)),
    }.items()


if __name__ == "__main__":
    write(Path(__file__), [layers])
