"""Writes dino.pt2 for `evaluate.identity`. Run it where torch and transformers are installed."""

import torch
import transformers

SIZE = 128  # the dataset's


class Dino(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = transformers.AutoModel.from_pretrained("facebook/dinov2-small").eval()
        self.mean = torch.nn.Buffer(torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.std = torch.nn.Buffer(torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        pictures = torch.nn.functional.interpolate((pictures + 1) / 2, 112, mode="bicubic")
        return self.net((pictures - self.mean) / self.std).pooler_output


example, any_batch = torch.zeros(2, 3, SIZE, SIZE), [{0: torch.export.Dim.DYNAMIC}]
torch.export.save(torch.export.export(Dino(), (example,), dynamic_shapes=any_batch), "dino.pt2")
