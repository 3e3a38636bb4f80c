"""`torch.compile(model, backend="tilery")` gives what PyTorch gives."""

import gc
import os
import weakref

import numpy as np
import pytest

import tilery
from tilery import _native

if "TILERY_SKIP_NOTHING" not in os.environ:
    pytest.importorskip("torch_mlir")

import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error:tilery leaves")


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def compilations(monkeypatch):
    """For each compilation, how many arguments were bound."""
    counts, original = [], _native.Function

    def counting(*arguments, bind, **options):
        counts.append(len(bind))
        return original(*arguments, bind=bind, **options)

    monkeypatch.setattr(_native, "Function", counting)
    return counts


def check(model, *inputs, compiled=None):
    result, expected = (compiled or torch.compile(model, backend="tilery"))(*inputs), model(*inputs)
    assert_close(result, expected, atol=1e-4, rtol=1e-4, equal_nan=True)
    return result, expected


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.linear = nn.Embedding(10, 24), nn.Linear(24, 40)
        self.register_buffer("offset", torch.randn(24), persistent=False)

    def forward(self, ids):
        return self.linear(self.embed(ids) + self.offset).relu()


IDS = torch.tensor([[1, 2, 3], [4, 5, 9]])


def test_weights_are_bound_once(compilations):
    model = Net()
    compiled = torch.compile(model, backend="tilery")
    for _ in range(3):
        check(model, IDS, compiled=compiled)
    assert compilations == [4]


CHANGES = {
    "in place": lambda model: model.linear.weight.mul_(2),
    "one element through data": lambda model: model.linear.weight.data[3, 5].fill_(7),
    "new data": lambda model: setattr(model.linear.bias, "data", torch.randn(40)),
    "new parameter": lambda model: setattr(model.linear, "bias", nn.Parameter(torch.randn(40))),
    "state dict": lambda model: model.load_state_dict(Net().state_dict()),
    "buffer": lambda model: model.offset.add_(1),
    "numpy": lambda model: model.linear.bias.detach().numpy().__iadd__(1),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_no_result_is_stale_in_any_graph_and_compiling_stops(change, compilations):
    model = Net()
    graphs = [torch.compile(model, backend="tilery"), torch.compile(lambda ids: model(ids) * 1, backend="tilery")]
    for _ in range(8):
        for compiled in graphs:
            check(model, IDS, compiled=compiled)
        change(model)
    assert len(compilations) <= 8


def test_memory_that_numpy_shares_is_read_on_each_call():
    model, bias = Net(), np.zeros(40, np.float32)
    model.linear.bias.data, weight = torch.from_numpy(bias), model.linear.weight.detach().numpy()
    compiled = torch.compile(model, backend="tilery")
    for _ in range(2):
        check(model, IDS, compiled=compiled)
        bias[3] += 5
        weight[7] += 1


def test_a_mapped_checkpoint_is_bound_and_watched(tmp_path, compilations):
    model = Net()
    torch.save(model.state_dict(), tmp_path / "net.pt")
    model.load_state_dict(state := torch.load(tmp_path / "net.pt", mmap=True), assign=True)
    compiled = torch.compile(model, backend="tilery")
    for _ in range(2):
        check(model, IDS, compiled=compiled)
        state["linear.bias"].data.add_(1)
    assert compilations == [4, 4]


def test_models_of_one_class_keep_their_own_weights_and_can_be_freed(compilations):
    models = [Net(), Net()]
    for model in models * 2:
        check(model, IDS)
    assert compilations == [4, 4]
    weight = weakref.ref(model.linear.weight)
    del model, models
    gc.collect()
    assert weight() is None


def test_a_buffer_that_the_model_updates():
    models = [nn.BatchNorm1d(3), nn.BatchNorm1d(3)]
    for x in torch.randn(3, 5, 3):
        assert_close(torch.compile(models[0], backend="tilery")(x), models[1](x))
    assert_close(models[0].state_dict(), models[1].state_dict())


def test_sizes_may_vary(compilations):
    model = Net()
    for length in range(2, 8):
        with torch.inference_mode():
            check(model, torch.randint(10, (length + 3, length)))
    assert len(compilations) == 2


OPS = {
    "scan": lambda x, at: (x.cumsum(1), at.cumsum(0)),
    "scatter": lambda x, at: (x.scatter_add(1, at, x), x.index_put((at[0, :1],), x[:1])),
    "sort": lambda x, at: (*x.sort(1), *at.sort(dim=1, descending=True, stable=True), *x.topk(3)),
    "kth": lambda x, at: tuple(x.kthvalue(2)),
    "attention": lambda x, at: functional.scaled_dot_product_attention(*[x[None, None]] * 3, is_causal=True),
    "masked attention": lambda x, at: (
        functional.scaled_dot_product_attention(
            torch.stack([x, -x], 1)[None].transpose(1, 2),
            *[x[None, None]] * 2,
            at[:, :5] < at[:, 5:6] - 1,
            enable_gqa=True,
        )
        .transpose(1, 2)
        .view(5, 26)
    ),
    "nan": lambda x, at: [
        (*y.sort(stable=True), y.topk(2)[0], *y.min(1), y.argmax(), functional.relu6(y), x.maximum(y))
        for y in [x.log()]
    ],
    "negative index": lambda x, at: x.index_put((at[0, :1] - 5,), x[:1].fmod(0.3)),
    "types": lambda x, at: (x > 0, at.to(torch.uint8) + 200, x.double().sum(), x.bfloat16(), None, 3),
}


@pytest.mark.parametrize("function", OPS.values(), ids=OPS)
def test_ops(function):
    check(function, torch.randn(5, 13), torch.randint(5, (5, 13)))


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_fused_transformer_ops(norm_first):
    activation, x = "gelu" if norm_first else "relu", torch.randn(2, 5, 16)
    layer = nn.TransformerEncoderLayer(16, 2, 32, activation=activation, batch_first=True, norm_first=norm_first).eval()
    padding, causal = torch.arange(10).view(2, 5) > 7, torch.ones(5, 5).triu(1).bool()
    check(layer, x, causal if norm_first else None, padding)
    check(layer.self_attn, x, x, x, padding)


def test_outputs_have_the_strides_that_pytorch_gives():
    result, expected = check(lambda x: (x + 1).permute(2, 0, 1), torch.randn(4, 3, 2).transpose(0, 1))
    assert result.stride() == expected.stride()


def test_a_bad_index_raises_as_in_pytorch():
    compiled = torch.compile(model := Net(), backend="tilery")
    with pytest.raises(IndexError):
        compiled(IDS + 5)
    check(model, IDS, compiled=compiled)


def test_gradients_are_left_to_pytorch():
    compiled = torch.compile(model := Net(), backend="tilery")
    with torch.enable_grad(), pytest.warns(UserWarning, match="needs gradients") as caught:
        for _ in range(2):
            compiled(IDS).sum().backward()
    assert len([warning for warning in caught if "tilery" in str(warning.message)]) == 1
    assert model.linear.weight.grad.any()


def test_an_unknown_op_is_left_to_pytorch():
    with pytest.warns(UserWarning, match="linalg_eigh"):
        check(lambda x: torch.linalg.eigh(x @ x.T)[0], torch.randn(3, 3))


def test_a_module_from_torch_mlir_takes_torch_tensors():
    from torch_mlir import fx

    class Attend(nn.Module):
        def forward(self, x):
            return functional.scaled_dot_product_attention(x, x, x, is_causal=True)

    x = torch.randn(1, 2, 5, 8)
    module = fx.export_and_import(Attend(), x, output_type="linalg-on-tensors", decomposition_table={})
    assert "tm_tensor.attention" in str(module)
    for source in [module, str(module)]:
        assert_close(tilery.compile(source)(x, out=torch.empty_like(x)), Attend()(x))
