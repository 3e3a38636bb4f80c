"""Train a small network to tell four shapes apart, and export it with one picture to try it on.

Needs torch and torch-mlir. Writes `shapes.mlir` and `ring.npy` beside this file.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch_mlir import fx

SHAPES = ("disc", "ring", "square", "cross")
SIZE = 24


def draw(shape: str) -> Tensor:
    """One noisy picture, with the shape at a random place and size."""
    centre = SIZE / 2 + 6 * (torch.rand(2) - 0.5)
    radius = 5 + 3 * torch.rand(())
    y = (torch.arange(SIZE)[:, None] - centre[0]).abs()
    x = (torch.arange(SIZE)[None, :] - centre[1]).abs()
    distance, reach = torch.hypot(x, y), torch.maximum(x, y)
    inside = {
        "disc": distance < radius,
        "ring": (distance - radius).abs() < 1,
        "square": (reach - radius).abs() < 1,
        "cross": (torch.minimum(x, y) < 1) & (reach < radius),
    }[shape]
    return (inside + 0.1 * torch.randn(SIZE, SIZE))[None]


def block(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]


def trained() -> nn.Module:
    network = nn.Sequential(*block(1, 8), *block(8, 16), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 4))
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    labels = torch.arange(32) % len(SHAPES)
    for _ in range(300):
        pictures = torch.stack([draw(SHAPES[label]) for label in labels])
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(pictures), labels).backward()
        optimizer.step()
    return nn.Sequential(network, nn.Softmax(dim=-1)).eval()


def main() -> None:
    torch.manual_seed(0)
    network, picture, folder = trained(), draw("ring")[None], Path(__file__).parent
    module = fx.export_and_import(network, picture, output_type="linalg-on-tensors", func_name="main")
    header = f"// Gives the probabilities that a picture shows a {', '.join(SHAPES)}. Made by export_shapes.py.\n"
    (folder / "shapes.mlir").write_text(header + str(module))
    np.save(folder / "ring.npy", picture.numpy())
    print(network(picture).detach().numpy())


if __name__ == "__main__":
    main()
