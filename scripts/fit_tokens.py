"""Fits ctxview/engine/tokens/fitted.json, and measures the error on projects that were left out of the fit.

    python scripts/fit_tokens.py USAGE.jsonl.gz TRANSLATIONS

The script needs Python 3.12 (for ctok), the `fit` extra and tiktoken's vocabulary.

USAGE has one real call on each line: {"source": "owner/repo:path", "request", "usage", "server_tools": bool}.
TRANSLATIONS is a folder that contains gettext .po files, such as Django's source.

There are two fits. Both tolerate outliers, because a few recordings were edited after they were made.

- Framing: the parts that claude/api/framing.py lists are fitted to the reported size minus the text's tokens.
- Text: character patterns are fitted to ctok's counts. Nearly all the calls are in English, so the
  translations and Python's standard library add other writing systems, source code and tool output.
"""

import argparse
import base64
import gzip
import json
import random
import re
import statistics
import sysconfig
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

import msgspec
import numpy as np
from scipy.optimize import least_squares

from ctxview.claude.api.framing import (
    TokenSources,
    block_sources,
    closing_sources,
    framing_between,
    opening_sources,
)
from ctxview.claude.api.layout import lay_out
from ctxview.claude.api.model_table import ModelTable
from ctxview.domain.models import Generation
from ctxview.domain.usage import Usage
from ctxview.engine.tokens import estimator, tokenizers
from ctxview.engine.tokens.estimator import FittedWeights
from ctxview.ingest.interning import Interner
from ctxview.util.json import top_level

OUTPUT = Path(__file__).parent.parent / "ctxview/engine/tokens/fitted.json"
GENERATIONS: tuple[Generation, ...] = ("v1", "v2")
LANGUAGES = [
    *("ar", "de", "el", "es", "fr", "he", "hi", "ja", "ka", "ko", "pl", "ru", "th", "tr", "vi"),
    *("zh_Hans", "zh_Hant"),
]
EMOJI = "\u2705\u274c\u26a0\u2728\U0001f680\U0001f389\U0001f41b\U0001f4e6"
OWN_FRAMING = ("request:opus-4-7",)  # Other models use their generation's framing.

ctok_tokens = cache(tokenizers.count_with_ctok)
patterns = cache(estimator.patterns_in)


@dataclass
class Example:
    project: str
    generation: Generation
    cost: TokenSources
    reported: int


def read_examples(path: Path) -> Iterator[Example]:
    interner, models = Interner(), ModelTable()
    for line in gzip.decompress(path.read_bytes()).splitlines():
        row = json.loads(line)
        request = interner.request(top_level(top_level(line)["request"]))
        prompt = lay_out(request, models[request.model])
        generation = prompt.model.tokenizer
        costs = [block_sources(slot.block, generation) for slot in prompt.slots]
        costs += [cost for _, cost in (*opening_sources(prompt), *closing_sources(prompt))]
        parts = sum(
            (cost.parts for cost in costs), Counter(map(framing_between, [None, *prompt.slots], prompt.slots))
        )
        kept = {name: n for name, n in parts.items() if name and (":" not in name or name in OWN_FRAMING)}
        whole = TokenSources(
            [text for cost in costs for text in cost.texts], Counter(kept), sum(c.fixed for c in costs)
        )
        reported = msgspec.convert(row["usage"], Usage).prompt_tokens
        if reported and not (row["server_tools"] or request.missing or any(c.hidden for c in costs)):
            yield Example(row["source"].split(":")[0], generation, whole, reported)


def as_tool_output(code: str, rng: random.Random) -> str:
    """Returns text like an agent's tool output: numbered listings, tables, trees, hashes or encoded data."""
    words = re.findall(r"\w+", code) or ["empty"]
    shapes: list[Callable[[int, str], str]] = [
        lambda n, line: f"{n}\t{line}",
        lambda n, line: f"{n:6}\u2192{line}",
        lambda n, line: line.replace("    ", "\t"),
        lambda n, line: rng.choice("-=\u2500") * rng.randint(20, 80) if n % 3 else line,
        lambda n, line: f"\u2502   \u251c\u2500\u2500 {rng.choice(words)}.py",
        lambda n, line: f"| {rng.choice(words):<20} | {rng.randrange(10**5):>8} | {rng.random():.3f} |",
        lambda n, line: f"{rng.randbytes(rng.choice((4, 20))).hex()} {rng.choice(words)}",
        lambda n, line: re.sub(r"\s+|\B\w", "", line) + ";",
        lambda n, line: "".join(rng.choices(["{", "}", "[", "]", "(", ")", ",", "{}", "[]", ";"], k=40)),
        lambda n, line: rng.choice(words) + rng.choice(".\n") * rng.randint(3, 70),
        lambda n, line: str(rng.getrandbits(rng.randint(20, 120))),
        lambda n, line: base64.b64encode(rng.randbytes(45)).decode(),
        lambda n, line: f"{rng.choice(EMOJI)} {line.strip()}",
    ]
    shape = rng.choice(shapes)
    return "\n".join(shape(n, line) for n, line in enumerate(code.split("\n"), rng.randrange(300)))


def other_texts(translations: Path) -> dict[str, list[str]]:
    rng = random.Random(0)

    def passages(lines: Sequence[str], count: int) -> list[str]:
        starts = (rng.randrange(len(lines)) for _ in range(count))
        return ["\n".join(lines[start : start + rng.randint(5, 40)]) for start in starts]

    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    code = [line for path in library for line in path.read_text("utf-8").splitlines()]
    manual = [line for topic in topics.values() for line in topic.splitlines()]
    texts = {"code": passages(code, 300), "manual": passages(manual, 100), "tool output": []}
    for passage in passages(code, 260):
        texts["tool output"].append(as_tool_output(passage, rng))
    for language in LANGUAGES:
        files = sorted(translations.glob(f"**/{language}/LC_MESSAGES/*.po"))
        lines = [
            line for path in files for line in re.findall(r'^msgstr "(.+)"$', path.read_text("utf-8"), re.M)
        ]
        texts[language] = passages(lines, 40)
    return texts


def robust_fit(
    rows: Sequence[Mapping[str, float]],
    targets: Sequence[float],
    tolerances: Sequence[float],
    prior: Mapping[str, float],
) -> dict[str, float]:
    """Returns the weights that best predict `targets` from `rows`.

    Each row's error is divided by its tolerance. A weight that no row determines stays at its prior.
    """
    names = sorted({name for row in rows for name in row} | set(prior))
    start = np.array([prior.get(name, 0.0) for name in names])
    matrix = np.array([[row.get(name, 0) for name in names] for row in rows]) / np.array(tolerances)[:, None]
    system = np.vstack([matrix, 0.003 * np.eye(len(names))])
    wanted = np.concatenate([np.array(targets) / np.array(tolerances), 0.003 * start])
    weights = least_squares(lambda w: system @ w - wanted, start, jac=lambda _: system, loss="soft_l1").x
    return {name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True)}


def text_tokens(cost: TokenSources, count: Callable[[str], float]) -> float:
    return sum(count(text) * times for text, times in cost.texts)


def fit_structure(
    examples: Iterable[Example], generation: Generation, prior: Mapping[str, float]
) -> dict[str, float]:
    # Test suites repeat requests many times, so each distinct request counts only once.
    distinct = {
        (e.reported, *sorted(e.cost.parts.items())): e for e in examples if e.generation == generation
    }
    chosen = list(distinct.values())
    targets = [
        e.reported - e.cost.fixed - text_tokens(e.cost, lambda t: ctok_tokens(t, generation)) for e in chosen
    ]
    return robust_fit(
        [e.cost.parts for e in chosen], targets, [0.5 + 0.003 * e.reported for e in chosen], prior
    )


def fit(examples: Sequence[Example], others: Sequence[str]) -> dict[Generation, FittedWeights]:
    recorded = sorted({text for example in examples for text, _ in example.cost.texts if text})
    texts = [*recorded, *filter(None, others)]
    numbers: dict[Generation, FittedWeights] = {}
    for generation in GENERATIONS:
        truth = [ctok_tokens(text, generation) for text in texts]
        tolerances = [0.2 + 0.03 * tokens for tokens in truth]
        weights = robust_fit([patterns(text) for text in texts], truth, tolerances, {})
        corrections = robust_fit(
            [patterns(t) | {"cl100k": cl100k_tokens(t)} for t in texts], truth, tolerances, {}
        )
        # There are few v2 calls, so any framing that they do not contain is taken from v1.
        structure = fit_structure(examples, generation, numbers["v1"].structure if numbers else {})
        numbers[generation] = FittedWeights(weights, structure, corrections)
    return numbers


@cache
def cl100k_tokens(text: str) -> int:
    return len(tokenizers.cl100k().encode_ordinary(text))


def size_errors(example: Example, numbers: FittedWeights) -> dict[str, float]:
    counters: dict[str, Callable[[str], float]] = {
        "estimate": lambda text: estimator.estimate(text, numbers.text),
        "tiktoken": lambda text: estimator.estimate(text, numbers.tiktoken, cl100k_tokens(text)),
        "ctok": lambda text: ctok_tokens(text, example.generation),
    }
    cost = example.cost
    framing = cost.fixed + sum(numbers.structure.get(name, 0) * n for name, n in cost.parts.items())
    return {
        name: round(framing + text_tokens(cost, c)) / example.reported - 1 for name, c in counters.items()
    }


def show(name: str, errors: Sequence[float]) -> None:
    sizes = [100 * abs(error) for error in errors]
    median, p90 = statistics.median(sizes), statistics.quantiles(sizes, n=10)[-1]
    print(f"  {name:<24} median {median:4.1f}%  p90 {p90:4.1f}%  n={len(sizes)}")


def validate(examples: Sequence[Example], others: Mapping[str, list[str]]) -> None:
    """Prints the errors. It leaves out whole projects, because a random split would test on duplicates."""
    training = [text for texts in others.values() for text in texts[::2]]
    errors = defaultdict(list)
    for project in sorted({example.project for example in examples}):
        numbers = fit([example for example in examples if example.project != project], training)
        for example in (example for example in examples if example.project == project):
            for name, error in size_errors(example, numbers[example.generation]).items():
                errors[name].append(error)
                errors[f"{name}, over 10k"] += [error] * (example.reported > 10_000)
    print("Error in request size, compared with reported usage. Each project was left out of its own fit:")
    for name in sorted(errors):
        show(name, errors[name])
    print(
        "Error of the estimator, compared with ctok (v1), on the half of the passages not used for fitting:"
    )
    weights = fit(examples, training)["v1"].text
    for name, texts in others.items():
        show(name, [estimator.estimate(t, weights) / ctok_tokens(t, "v1") - 1 for t in texts[1::2] if t])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("usage", type=Path)
    parser.add_argument("translations", type=Path)
    options = parser.parse_args()
    examples, others = list(read_examples(options.usage)), other_texts(options.translations)
    numbers = fit(examples, [text for texts in others.values() for text in texts])
    OUTPUT.write_bytes(msgspec.json.format(msgspec.json.encode(numbers), indent=1) + b"\n")
    validate(examples, others)


if __name__ == "__main__":
    main()
