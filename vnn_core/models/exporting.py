"""An encoder as the fastest ONNX graph that agrees with it."""

import copy

import torch
from timm.layers import LayerScale, Mlp
from torch import Tensor, nn

from vnn_core.models.config import SiglipConfig
from vnn_core.models.graphs import round_to_int8, trace
from vnn_core.models.network import ViewNetwork, probe_views
from vnn_core.models.runtime import open_session
from vnn_core.models.shelf import NoGraph
from vnn_core.models.tokens import TokenEncoder

MIN_COSINE = 0.97


def export_encoder(network: ViewNetwork) -> bytes:
    """The fastest graph of a few views that agrees with the network."""
    probes = probe_views(network.config.size, 3)
    with torch.no_grad():
        expected = network(probes)
    if isinstance(network.body, TokenEncoder):
        _ready_for_int8(network, network.body.vit)
        if isinstance(network.config, SiglipConfig):
            for block in network.body.vit.blocks:
                block.mlp.fc2 = _TokenByToken(block.mlp.fc2)
    # This copy shares the weights.
    rounded = copy.deepcopy(network, {id(weight): weight for weight in network.parameters()})
    round_to_int8(rounded)
    try:
        for version in (rounded, network):
            graph = trace(version, probes[:2], free_axes=2, with_weights=True)
            session = open_session(graph)
            found = session.run(None, {"x": probes.numpy()})[0]
            if torch.cosine_similarity(torch.from_numpy(found), expected).min() > MIN_COSINE:
                return graph
    except Exception as error:  # exporter and runtime share no error class
        raise NoGraph(str(error)) from error
    raise NoGraph("its graph gives other features")


@torch.no_grad()
def _ready_for_int8(network: ViewNetwork, vit: nn.Module) -> None:
    """Rescale a transformer's weights, so that the same function rounds better and runs faster.

    Outlying channels of each norm and activation move half way into the next layer's weights
    (SmoothQuant), and each layer scale moves into the layer before it.
    """
    blocks = vit.blocks
    pairs = [(block.norm1, block.attn.qkv) for block in blocks]
    for block in blocks:
        if type(mlp := block.mlp) is Mlp:
            pairs.append((block.norm2, mlp.fc1))
            if vit.num_prefix_tokens != 1:  # Its registers, or some patches, fire a few neurons.
                mlp.drop1 = LayerScale(mlp.fc2.in_features, init_values=1)
                pairs.append((mlp.drop1, mlp.fc2))
    peaks: dict[nn.Module, Tensor] = {}
    hooks = [
        norm.register_forward_hook(lambda norm, _, y: peaks.update({norm: y.abs().amax((0, 1))}))
        for norm, _ in pairs
    ]
    network(probe_views(network.config.size))
    for hook, (norm, linear) in zip(hooks, pairs, strict=True):
        hook.remove()
        peak = peaks[norm] + 0.02 * peaks[norm].mean()
        factor = (peak / (linear.weight.abs().amax(0) + 1e-5)).sqrt()
        linear.weight *= factor
        for parameter in norm.parameters():
            parameter /= factor
    for block in blocks:
        for name, linear in (("ls1", block.attn.proj), ("ls2", block.mlp.fc2)):
            if isinstance(scale := getattr(block, name), LayerScale):
                for parameter in linear.parameters():
                    parameter.transpose(0, -1).mul_(scale.gamma)
                setattr(block, name, nn.Identity())


class _TokenByToken(nn.Module):
    """A linear layer that scales each token by itself before it is rounded.

    SigLIP has no registers, so some patch may grow fifty times larger and take the whole range.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear, self.bias = linear, linear.bias
        linear.bias = None

    def forward(self, tokens: Tensor) -> Tensor:
        peaks = tokens.abs().amax(-1, keepdim=True) + 1e-6
        return self.linear(tokens / peaks) * peaks + self.bias
