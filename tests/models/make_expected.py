"""Writes expected.json: what transformers, tokenizers and timm make of tiny models, texts and images.

The weights and the pixels come from formulas that tiny_models.hpp repeats, so none are stored.
"""

import json
import math
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from PIL import Image
from tokenizers import ByteLevelBPETokenizer

TEXT = (
    "The cat's hat isn't on the mat; they've put the hats there, and we'll see the cats.\n\n"
    "  Caf\u00e9, caf\u00e9: 1000 or 10000 \u732b\u732b say \U0001f63a\U0001f63a!!! aaaaaaa\n"
) * 2
PROMPT = "The cat's h\u00e2t"
SAMPLES = [
    TEXT[:150],
    "",
    "I'M he'S 'tis ''re x'll'd'm 'v !'s",
    "a  b   \t c\n\n\nd \r\n e\u00a0\u00a0f\u0085g\u180e\u180e h\u2028\u3000 i\x1c\x1f\u200b j   ",
    "e\u0301 \u0939\u093f\u0928\u094d\u0926\u0940 \u0663\u00b2\u2167x\u00bd 1a_b \u05e9\u02b0\0",
    "\U00031350's a\U0001e4d0 1\U0001e4f0 \ua7cb! \U0010ffff's \U0001f468\u200d\U0001f469",
    "a <|endoftext|><|endoftext|>  b<|endoftext <|<|endoftext|>|> <|pad|><|pad|>x",
    "aaaaaaaaaaaaa 000000000 hathathat",
]


def fill(model, gain):
    """Gives the model its weights by formula, and returns their shapes in the order of the draws."""
    state, shapes = 1, {}
    for name, tensor in sorted(model.state_dict().items()):
        shapes[name] = list(tensor.shape)
        if tensor.ndim == 0:
            continue
        centre = 1 if tensor.ndim == 1 and name.endswith(("weight", "var")) else 0
        spread = 0.5 if tensor.ndim == 1 else gain * math.sqrt(3 * len(tensor) / tensor.numel())
        values = []
        for _ in range(tensor.numel()):
            state = (state * 1664525 + 1013904223) % 2**32
            values.append(centre + spread * (state / 2**31 - 1))
        tensor.copy_(torch.tensor(values).reshape(tensor.shape))
    return shapes


def picture(height, width):
    y, x, colour = np.mgrid[:height, :width, :3]
    return Image.fromarray(((3 * x * x + 7 * y * (colour + 1) + x * y + 40) % 256).astype(np.uint8))


def rounded(values):
    return [float(f"{value:.7g}") for value in values]


def greedy(model, tokens, count):
    """With no cache. A full context loses its older half, as in the sample."""
    context, new = model.config.n_positions, []
    seen = tokens[-context:]
    for _ in range(count):
        seen = seen[-context // 2 :] if len(seen) > context else seen
        best = model(torch.tensor([seen])).logits[0, -1].topk(2)
        assert best.values[0] - best.values[1] > 1e-3
        new.append(best.indices[0].item())
        seen = [*seen, new[-1]]
    return new


def gpt2():
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator([TEXT], vocab_size=300, show_progress=False)
    trained.add_special_tokens(["<|endoftext|>", "<|pad|>", "<|pad|>x"])
    end = trained.token_to_id("<|endoftext|>")
    settings = dict(vocab_size=304, n_positions=12, n_embd=16, n_head=2, n_layer=2)
    settings |= dict(model_type="gpt2", layer_norm_epsilon=1e-3, bos_token_id=end, eos_token_id=end)
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**settings)).eval()
    gain = 4  # With less, the text soon repeats one token, which would hide a fault in the cache.
    shapes = fill(model.transformer, gain)

    def continuation(prompt, count):
        given = trained.encode(prompt).ids
        tokens = given + greedy(model, given or [end], count)
        return {"prompt": prompt, "tokens": tokens, "text": trained.decode(tokens, False)}

    def words(text):
        return [text[a:b] for _, (a, b) in trained.pre_tokenizer.pre_tokenize_str(text)]

    def last_logits():
        return rounded(model(torch.tensor([trained.encode(PROMPT).ids])).logits[0, -1, ::8].tolist())

    result = {
        "config": settings,
        "shapes": shapes,
        "gain": gain,
        "tokenizer": json.loads(trained.to_str()),
        "samples": [{"text": t, "words": words(t), "tokens": trained.encode(t).ids} for t in SAMPLES],
        "logits": last_logits(),
        "greedy": [continuation(PROMPT, 20), continuation("", 4), continuation(TEXT[:83], 4)],
        "training_text": TEXT,
    }
    windows = torch.tensor(trained.encode(TEXT).ids).unfold(0, 7, 6)
    optimizer, losses = torch.optim.AdamW(model.parameters(), 1e-2), []
    for batch in windows.split(2)[:10]:
        logits = model(batch[:, :-1]).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert len(windows) >= 20
    return result | {"losses": rounded(losses), "tuned_logits": last_logits()}


def resnet(architecture, layers):
    arguments = {"layers": layers, "channels": [4, 4, 4, 4]}
    preparation = {"input_size": [3, 32, 32], "crop_pct": 0.9, "interpolation": "bicubic"}
    preparation |= {"mean": [0.5, 0.4, 0.3], "std": [0.2, 0.3, 0.4]}
    model = timm.create_model(architecture, num_classes=7, **arguments).eval()
    config = {"architecture": architecture, "num_classes": 7, "model_args": arguments}
    shapes = fill(model, 1)
    logits = model(timm.data.create_transform(**preparation)(picture(50, 67))[None])[0]
    return {
        "config": config | {"pretrained_cfg": preparation},
        "shapes": shapes,
        "logits": rounded(logits.tolist()),
        "classes": logits.topk(5).indices.tolist(),
        "probabilities": rounded(logits.softmax(0).topk(5).values.tolist()),
    }


def crop(height, width, interpolation):
    transform = timm.data.create_transform(32, crop_pct=0.9, interpolation=interpolation, normalize=False)
    pixels = transform(picture(height, width)).permute(1, 2, 0).flatten().long()
    checksum = (pixels * torch.arange(1, len(pixels) + 1)).sum().item()
    return {"height": height, "width": width, "filter": interpolation, "checksum": checksum}


expected = {
    "gpt2": gpt2(),
    "resnet18": resnet("resnet18", [2, 1, 1, 1]),
    "resnet50": resnet("resnet50", [1, 1, 1, 1]),
    "crops": {
        "cases": [crop(*size, "bicubic") for size in [(200, 131), (35, 37), (9, 20), (1, 1)]]
        + [crop(60, 99, "bilinear")]
    },
}
sections = [
    f'"{name}": {{\n' + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in part.items()) + "\n}"
    for name, part in expected.items()
]
Path(__file__).with_name("expected.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")
