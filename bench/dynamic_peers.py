#!/usr/bin/env python3
"""Train the models of the text samples in DyNet or PyTorch for a few seconds; print a JSON line for each.

    dynamic_peers.py --peer dynet-autobatch --data DIR --batch 64 tagger tree_lstm
    dynamic_peers.py --peer torch --data DIR --batch 64 rnnlm

DIR holds ptb/, wikiner/ and sst/. DyNet comes from `pip install dynet38`, and uses one thread. The time
covers building the graph, both passes and Adam's update, which is sparse for embeddings.
"""

from __future__ import annotations

import argparse
import gzip
import importlib.metadata
import itertools
import json
import random
import re
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

Expression = Any  # Only the chosen peer is imported.
Example = TypeVar("Example")
Steps = Iterator[tuple[float, int]]  # Each step's mean loss, and the words or trees that it trained on.

FOLDERS = {"rnnlm": "ptb", "tagger": "wikiner", "tagger_chars": "wikiner", "tree_lstm": "sst"}
CHAIN = "sigmoid_chain_uncompiled"
WORKLOADS = {"dynet": (*FOLDERS, CHAIN), "dynet-autobatch": (*FOLDERS, CHAIN), "torch": ("rnnlm",)}


def read_lines(folder: Path) -> list[bytes]:
    plain = folder / "train.txt"
    data = plain.read_bytes() if plain.exists() else gzip.decompress((folder / "train.txt.gz").read_bytes())
    return [line for line in data.removeprefix(b"\xef\xbb\xbf").splitlines() if line.strip()]


def numbering() -> defaultdict[bytes, int]:
    return defaultdict(itertools.count().__next__)


def shuffled(examples: Sequence[Example], batch: int) -> Iterator[list[Example]]:
    generator = random.Random(0)
    while True:
        order = generator.sample(examples, len(examples))
        for first in range(0, max(1, len(order) - batch + 1), batch):
            yield order[first : first + batch]


def sorted_batches(lines: list[bytes], batch: int) -> tuple[int, Iterator[list[list[int]]]]:
    """The size of the vocabulary, and batches whose first sentence is the longest. Word 0 ends each."""
    ids = numbering()
    end = ids[b"<s>"]
    sentences = sorted(
        ([*(ids[word] for word in line.split()), end] for line in lines), key=len, reverse=True
    )
    batches = [sentences[first : first + batch] for first in range(0, len(sentences), batch)]
    return len(ids), (chosen for (chosen,) in shuffled(batches, 1))


def torch_rnnlm(lines: list[bytes], batch: int) -> Steps:
    import torch
    from torch import nn

    vocabulary, batches = sorted_batches(lines, batch)
    words, lstm, output = (
        nn.Embedding(vocabulary, 128, sparse=True),
        nn.LSTM(128, 256),
        nn.Linear(256, vocabulary),
    )
    for weight, bound in ((words.weight, 0.1), (output.weight, 0.5), (output.bias, 0.5)):
        nn.init.uniform_(weight, -bound, bound)
    for name, weight in lstm.named_parameters():
        (nn.init.xavier_uniform_ if name.startswith("weight") else nn.init.zeros_)(weight)
    nn.init.ones_(lstm.bias_ih_l0[256:512])
    dense = torch.optim.Adam([*lstm.parameters(), *output.parameters()], fused=True)
    sparse = torch.optim.SparseAdam([words.weight])
    for sentences in batches:
        targets = torch.tensor(list(itertools.zip_longest(*sentences, fillvalue=-100)))
        states, _ = lstm(words(nn.functional.pad(targets[:-1].clamp(min=0), (0, 0, 1, 0))))
        loss = nn.functional.cross_entropy(output(states.flatten(0, 1)), targets.flatten(), reduction="sum")
        loss.backward()
        for optimizer in (dense, sparse):
            optimizer.step()
            optimizer.zero_grad()
        count = sum(map(len, sentences))
        yield loss.item() / count, count


def dynet_trainer(model: Any) -> Callable[[Expression], float]:
    import dynet as dy

    adam = dy.AdamTrainer(model, 1e-3)
    adam.set_clip_threshold(0)
    adam.set_sparse_updates(True)

    def descend(loss: Expression) -> float:
        value: float = loss.scalar_value()
        loss.backward()
        adam.update()
        dy.renew_cg()
        return value

    return descend


def dynet_rnnlm(lines: list[bytes], batch: int) -> Steps:
    import dynet as dy

    vocabulary, batches = sorted_batches(lines, batch)
    model = dy.ParameterCollection()
    words = model.add_lookup_parameters((vocabulary, 128), init=dy.UniformInitializer(0.1))
    lstm = dy.VanillaLSTMBuilder(1, 128, 256, model)
    weight = model.add_parameters((vocabulary, 256), init=dy.UniformInitializer(0.5))
    bias = model.add_parameters(vocabulary, init=dy.UniformInitializer(0.5))
    descend = dynet_trainer(model)
    for sentences in batches:
        state, previous, losses = lstm.initial_state(), [0] * len(sentences), []
        for column in itertools.zip_longest(*sentences):
            state = state.add_input(dy.lookup_batch(words, previous))
            previous = [word or 0 for word in column]
            loss = dy.pickneglogsoftmax_batch(dy.affine_transform([bias, weight, state.output()]), previous)
            if column[-1] is None:
                mask = dy.inputVector([float(word is not None) for word in column])
                loss = dy.cmult(loss, dy.reshape(mask, (1,), len(column)))
            losses.append(loss)
        count = sum(map(len, sentences))
        yield descend(dy.sum_batches(dy.esum(losses))) / count, count


def dynet_tagger(lines: list[bytes], batch: int, spells: bool) -> Steps:
    import dynet as dy

    pairs = [[pair.rsplit(b"|", 1) for pair in line.split()] for line in lines]
    counts = Counter(word for sentence in pairs for word, _ in sentence)
    ids, tags = numbering(), numbering()
    unknown = ids[b"<unk>"]
    sentences = [[(w, ids[w] if counts[w] > 5 else unknown, tags[tag]) for w, tag in each] for each in pairs]

    model = dy.ParameterCollection()
    words = model.add_lookup_parameters((len(ids), 128))
    word_lstms = [dy.VanillaLSTMBuilder(1, 128, 50, model) for _ in range(2)]
    hidden, output = model.add_parameters((32, 100)), model.add_parameters((len(tags), 32))
    if spells:
        letters = model.add_lookup_parameters((257, 20))
        letter_lstms = [dy.VanillaLSTMBuilder(1, 20, 64, model) for _ in range(2)]
    descend = dynet_trainer(model)

    def read(lstms: list[Any], vectors: list[Expression]) -> tuple[list[Expression], list[Expression]]:
        forward, backward = (lstm.initial_state() for lstm in lstms)
        return forward.transduce(vectors), backward.transduce(vectors[::-1])[::-1]

    def spell(word: bytes) -> Expression:
        mark = letters[256]
        left, right = read(letter_lstms, [mark, *(letters[byte] for byte in word), mark])
        return dy.concatenate([left[-1], right[0]])

    for chosen in shuffled(sentences, batch):
        losses = []
        for sentence in chosen:
            vectors = [spell(word) if spells and i == unknown else words[i] for word, i, _ in sentence]
            for left, right, (_, _, tag) in zip(*read(word_lstms, vectors), sentence, strict=True):
                losses.append(
                    dy.pickneglogsoftmax(output * dy.tanh(hidden * dy.concatenate([left, right])), tag)
                )
        yield descend(dy.esum(losses)) / len(losses), len(losses)


class Tree(NamedTuple):
    label: int
    word: int
    children: list[Tree]


def parse_tree(line: bytes, ids: dict[bytes, int]) -> Tree:
    open_trees = [Tree(0, 0, [])]
    for label, word in re.findall(rb"\((\d)(?: +([^ ()]+))?|\)", line):
        if label:
            open_trees.append(Tree(int(label), ids[word] if word else 0, []))
        else:
            closed = open_trees.pop()
            open_trees[-1].children.append(closed)
    return open_trees[0].children[0]


def dynet_tree_lstm(lines: list[bytes], batch: int) -> Steps:
    import dynet as dy

    ids = numbering()
    trees = [parse_tree(line, ids) for line in lines]
    model = dy.ParameterCollection()
    words, output = model.add_lookup_parameters((len(ids), 128)), model.add_parameters((5, 128))

    def layers(count: int, inputs: int) -> list[tuple[Any, Any]]:
        return [
            (model.add_parameters(128, init=0), model.add_parameters((128, inputs))) for _ in range(count)
        ]

    leaf, inner, forget = layers(3, 128), layers(3, 256), layers(2, 128)
    descend = dynet_trainer(model)

    def encode(tree: Tree, losses: list[Expression]) -> tuple[Expression, Expression]:
        children = [encode(child, losses) for child in tree.children]
        x = dy.concatenate([h for h, _ in children]) if children else words[tree.word]
        i, o, u = (dy.affine_transform([*layer, x]) for layer in (inner if children else leaf))
        c = dy.cmult(dy.logistic(i), dy.tanh(u))
        for layer, (child_h, child_c) in zip(forget, children, strict=False):
            c += dy.cmult(dy.logistic(dy.affine_transform([*layer, child_h])), child_c)
        h = dy.cmult(dy.logistic(o), dy.tanh(c))
        losses.append(dy.pickneglogsoftmax(output * h, tree.label))
        return h, c

    for chosen in shuffled(trees, batch):
        losses: list[Expression] = []
        for tree in chosen:
            encode(tree, losses)
        yield descend(dy.esum(losses)) / len(losses), len(chosen)


def dynet_sigmoid_chain() -> Steps:
    import dynet as dy

    model = dy.ParameterCollection()
    start = model.add_parameters(5)
    while True:
        x = start
        for _ in range(100):
            x = dy.logistic(x)
        total = dy.sum_elems(x)
        value = total.scalar_value()
        total.backward()
        dy.renew_cg()
        yield value, 1


def steps_of(peer: str, workload: str, data: Path, batch: int) -> Steps:
    if workload == CHAIN:
        return dynet_sigmoid_chain()
    lines = read_lines(data / FOLDERS[workload])
    if workload == "rnnlm":
        return (torch_rnnlm if peer == "torch" else dynet_rnnlm)(lines, batch)
    if workload == "tree_lstm":
        return dynet_tree_lstm(lines, batch)
    return dynet_tagger(lines, batch, spells=workload == "tagger_chars")


def measure(steps: Steps, seconds: float) -> dict[str, float]:
    """As in the samples, the first step is not timed."""
    next(steps)
    start, units = time.perf_counter(), 0
    while True:
        loss, count = next(steps)
        units += count
        if (elapsed := time.perf_counter() - start) >= seconds:
            return {"per_second": round(units / elapsed, 1), "loss": round(loss, 4)}


def set_up(peer: str, threads: int) -> str:
    """Returns the name and version of what will run."""
    if peer == "torch":
        import torch

        torch.set_num_threads(threads)
        torch.manual_seed(0)
        return f"torch {torch.__version__}"
    import dynet_config

    dynet_config.set(mem="2048", random_seed=1, autobatch=int(peer == "dynet-autobatch"))
    package = importlib.metadata.packages_distributions()["dynet"][0]
    return f"{package} {importlib.metadata.version(package)}, from Python"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer", choices=WORKLOADS, required=True)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=3.0, help="for each workload")
    parser.add_argument("--threads", type=int, default=2, help="for PyTorch")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="default: all that the peer has")
    args = parser.parse_args()
    known = WORKLOADS[args.peer]
    if unknown := set(args.workloads) - set(known):
        parser.error(f"{args.peer} has no {', '.join(sorted(unknown))}. Choose from {', '.join(known)}")
    if args.batch < 1 or args.threads < 1:
        parser.error("--batch and --threads must be at least 1")
    try:
        ran = set_up(args.peer, args.threads)
        for workload in args.workloads or known:
            result = measure(steps_of(args.peer, workload, args.data, args.batch), args.seconds)
            line = {"workload": workload, "peer": args.peer, "ran": ran, "batch": args.batch, **result}
            print(json.dumps(line), flush=True)
    except ImportError as error:
        sys.exit(
            f"dynamic_peers.py: {error}. Run `pip install {'torch' if args.peer == 'torch' else 'dynet38'}`."
        )
    except OSError as error:
        sys.exit(f"dynamic_peers.py: {error}. docs/text-samples.md says where to get the data.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
