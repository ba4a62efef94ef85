"""Train a baseline, and write its trees for `srtop score`.

python -m benchmarks.baselines lstm data/top/train.tsv data/top/eval.tsv data/top/test.tsv lstm.txt
srtop score data/top/test.tsv lstm.txt
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import torch

from benchmarks.baselines.networks import NETWORKS
from benchmarks.baselines.search import predict_targets
from benchmarks.baselines.sequences import SequenceCodec
from benchmarks.baselines.training import train_network
from srtop.data.sources import read_examples
from srtop.tree import read_top


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("network", choices=NETWORKS)
    parser.add_argument("training_file")
    parser.add_argument("validation_file", help="It selects the epoch.")
    parser.add_argument("input_file", help="Only the words of its trees are used.")
    parser.add_argument("output_file", type=Path)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--beam", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args(arguments)
    splits = [
        [example.top for example in read_examples(file)]
        for file in (options.training_file, options.validation_file, options.input_file)
    ]
    network_class = NETWORKS[options.network]
    codec = SequenceCodec(splits[0], network_class.limits_output)
    training_pairs, validation_pairs, input_pairs = (
        list(map(codec.encode_tree, trees)) for trees in splits
    )
    torch.manual_seed(options.seed)
    network = network_class(len(codec.source_tokens), len(codec.target_tokens), options.width)
    network.to("cuda" if torch.cuda.is_available() else "cpu")
    with options.output_file.open("w", encoding="utf-8") as output:
        train_network(network, training_pairs, validation_pairs, options.epochs, options.seed)
        targets = predict_targets(network, [pair.source for pair in input_pairs], options.beam)
        for top, target in zip(splits[2], targets, strict=True):
            print(codec.decode_tree(target, read_top(top)[0]), file=output)


if __name__ == "__main__":
    main()
