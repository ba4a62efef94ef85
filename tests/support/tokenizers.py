"""Tokenizers with vocabularies of a few tokens."""

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from srtop.compounds import COMPOUND_PATTERNS
from srtop.tokenization import SpecialTokenIds, SubwordTokenizer, TokenizationRules

SPECIAL_TOKEN_IDS = SpecialTokenIds(first=0, last=1, unknown=2, padding=3)
SPECIAL_TOKENS = ["<s>", "</s>", "<unk>", "<pad>"]
LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789.,:?'-@/"
RULES = TokenizationRules(names_emoji=True, compound_kinds=list(COMPOUND_PATTERNS))


def build_word_piece_tokenizer(rules=RULES):
    tokens = [*SPECIAL_TOKENS, "rain", "thumbs", "up", "down", "sign", *LETTERS]
    tokens += [f"##{letter}" for letter in LETTERS]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    backend = Tokenizer(models.WordPiece(vocabulary, unk_token="<unk>"))
    backend.normalizer = normalizers.BertNormalizer()
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return SubwordTokenizer(backend.to_str(), SPECIAL_TOKEN_IDS, True, rules)


def build_sentence_piece_tokenizer(**rules):
    tokens = [*SPECIAL_TOKENS, "▁", "▁rain", "▁it", "'s", "ฝน", "ตก", "วันนี้", "วัน", "นี้", *LETTERS]
    backend = Tokenizer(models.Unigram([(token, -1.0) for token in tokens], unk_id=2))
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    rules = RULES.model_copy(update={"joins_subwords": True} | rules)
    return SubwordTokenizer(backend.to_str(), SPECIAL_TOKEN_IDS, True, rules)
