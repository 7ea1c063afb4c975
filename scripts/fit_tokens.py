"""Fit ctxview/tokens/fitted.json, and measure the result on projects left out of the fit.

    python scripts/fit_tokens.py USAGE.jsonl.gz TRANSLATIONS

Needs Python 3.12 (for ctok), the `fit` extra and tiktoken's vocabulary.

USAGE has a real call a line: {"source": "owner/repo:path", "request", "usage", "server_tools": bool}.
TRANSLATIONS is a folder with gettext .po files below it, such as Django's source.

Two fits, both robust, because a few recordings were edited after the fact:

- Framing: reported size less ctok's count of the text, against the parts that structure.py lists.
- Text: ctok is the teacher. The calls are nearly all English, so the translations and Python's own
  library add other scripts, source code and tool output.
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

from ctxview.formats.native import top_level
from ctxview.model.calls import Usage
from ctxview.model.interning import Interner
from ctxview.model.models import Generation, ModelTable
from ctxview.model.prompt import lay_out
from ctxview.tokens import estimator, tokenizers
from ctxview.tokens.fitted import Fitted
from ctxview.tokens.structure import Cost, block_cost, closing_costs, joint, opening_costs

OUTPUT = Path(__file__).parent.parent / "ctxview/tokens/fitted.json"
GENERATIONS: tuple[Generation, ...] = ("v1", "v2")
LANGUAGES = [
    "ar",
    "de",
    "el",
    "es",
    "fr",
    "he",
    "hi",
    "ja",
    "ka",
    "ko",
    "pl",
    "ru",
    "th",
    "tr",
    "vi",
    "zh_Hans",
    "zh_Hant",
]
EMOJI = "\u2705\u274c\u26a0\u2728\U0001f680\U0001f389\U0001f41b\U0001f4e6"
OWN_FRAME = ("request:opus-4-7",)  # Other models share their generation's frame.

teacher = cache(tokenizers.count_with_ctok)
patterns = cache(estimator.patterns_in)


@dataclass
class Example:
    project: str
    generation: Generation
    cost: Cost
    reported: int


def read_examples(path: Path) -> Iterator[Example]:
    interner, models = Interner(), ModelTable()
    for line in gzip.decompress(path.read_bytes()).splitlines():
        row = json.loads(line)
        request = interner.request(top_level(top_level(line)["request"]))
        prompt = lay_out(request, models[request.model])
        generation = prompt.model.tokenizer
        costs = [block_cost(slot.block, generation) for slot in prompt.slots]
        costs += [cost for _, cost in (*opening_costs(prompt), *closing_costs(prompt))]
        parts = sum((cost.parts for cost in costs), Counter(map(joint, [None, *prompt.slots], prompt.slots)))
        kept = {name: n for name, n in parts.items() if name and (":" not in name or name in OWN_FRAME)}
        whole = Cost(
            [text for cost in costs for text in cost.texts], Counter(kept), sum(c.fixed for c in costs)
        )
        reported = msgspec.convert(row["usage"], Usage).prompt_tokens
        if reported and not (row["server_tools"] or request.gap or any(cost.hidden for cost in costs)):
            yield Example(row["source"].split(":")[0], generation, whole, reported)


def as_tool_output(code: str, dice: random.Random) -> str:
    """The shapes that fill an agent's context: numbered listings, tables, trees, hashes and encoded data."""
    words = re.findall(r"\w+", code) or ["empty"]
    shapes: list[Callable[[int, str], str]] = [
        lambda n, line: f"{n}\t{line}",
        lambda n, line: f"{n:6}\u2192{line}",
        lambda n, line: line.replace("    ", "\t"),
        lambda n, line: dice.choice("-=\u2500") * dice.randint(20, 80) if n % 3 else line,
        lambda n, line: f"\u2502   \u251c\u2500\u2500 {dice.choice(words)}.py",
        lambda n, line: f"| {dice.choice(words):<20} | {dice.randrange(10**5):>8} | {dice.random():.3f} |",
        lambda n, line: f"{dice.randbytes(dice.choice((4, 20))).hex()} {dice.choice(words)}",
        lambda n, line: re.sub(r"\s+|\B\w", "", line) + ";",
        lambda n, line: "".join(dice.choices(["{", "}", "[", "]", "(", ")", ",", "{}", "[]", ";"], k=40)),
        lambda n, line: dice.choice(words) + dice.choice(".\n") * dice.randint(3, 70),
        lambda n, line: str(dice.getrandbits(dice.randint(20, 120))),
        lambda n, line: base64.b64encode(dice.randbytes(45)).decode(),
        lambda n, line: f"{dice.choice(EMOJI)} {line.strip()}",
    ]
    shape = dice.choice(shapes)
    return "\n".join(shape(n, line) for n, line in enumerate(code.split("\n"), dice.randrange(300)))


def other_texts(translations: Path) -> dict[str, list[str]]:
    dice = random.Random(0)

    def passages(lines: Sequence[str], count: int) -> list[str]:
        starts = (dice.randrange(len(lines)) for _ in range(count))
        return ["\n".join(lines[start : start + dice.randint(5, 40)]) for start in starts]

    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    code = [line for path in library for line in path.read_text("utf-8").splitlines()]
    manual = [line for topic in topics.values() for line in topic.splitlines()]
    texts = {"code": passages(code, 300), "manual": passages(manual, 100), "tool output": []}
    for passage in passages(code, 260):
        texts["tool output"].append(as_tool_output(passage, dice))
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
    slack: Sequence[float],
    prior: Mapping[str, float],
) -> dict[str, float]:
    """Errors are judged against each row's `slack`. A weight that no row settles stays at its prior."""
    names = sorted({name for row in rows for name in row} | set(prior))
    start = np.array([prior.get(name, 0.0) for name in names])
    matrix = np.array([[row.get(name, 0) for name in names] for row in rows]) / np.array(slack)[:, None]
    system = np.vstack([matrix, 0.003 * np.eye(len(names))])
    wanted = np.concatenate([np.array(targets) / np.array(slack), 0.003 * start])
    weights = least_squares(lambda w: system @ w - wanted, start, jac=lambda _: system, loss="soft_l1").x
    return {name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True)}


def text_tokens(cost: Cost, count: Callable[[str], float]) -> float:
    return sum(count(text) * times for text, times in cost.texts)


def fit_structure(
    examples: Iterable[Example], generation: Generation, prior: Mapping[str, float]
) -> dict[str, float]:
    # Test suites repeat one request many times: each distinct one counts once.
    distinct = {
        (e.reported, *sorted(e.cost.parts.items())): e for e in examples if e.generation == generation
    }
    chosen = list(distinct.values())
    targets = [
        e.reported - e.cost.fixed - text_tokens(e.cost, lambda t: teacher(t, generation)) for e in chosen
    ]
    return robust_fit(
        [e.cost.parts for e in chosen], targets, [0.5 + 0.003 * e.reported for e in chosen], prior
    )


def fit(examples: Sequence[Example], others: Sequence[str]) -> dict[Generation, Fitted]:
    recorded = sorted({text for example in examples for text, _ in example.cost.texts if text})
    texts = [*recorded, *filter(None, others)]
    numbers: dict[Generation, Fitted] = {}
    for generation in GENERATIONS:
        truth = [teacher(text, generation) for text in texts]
        slack = [0.2 + 0.03 * tokens for tokens in truth]
        weights = robust_fit([patterns(text) for text in texts], truth, slack, {})
        corrections = robust_fit(
            [patterns(t) | {"cl100k": cl100k_tokens(t)} for t in texts], truth, slack, {}
        )
        # There are few v2 calls, so the framing that they do not show is taken from v1.
        structure = fit_structure(examples, generation, numbers["v1"].structure if numbers else {})
        numbers[generation] = Fitted(weights, structure, corrections)
    return numbers


@cache
def cl100k_tokens(text: str) -> int:
    return len(tokenizers.cl100k().encode_ordinary(text))


def size_errors(example: Example, numbers: Fitted) -> dict[str, float]:
    counters: dict[str, Callable[[str], float]] = {
        "estimate": lambda text: estimator.estimate(text, numbers.text),
        "tiktoken": lambda text: estimator.estimate(text, numbers.tiktoken, cl100k_tokens(text)),
        "ctok": lambda text: teacher(text, example.generation),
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
    """Whole projects are left out: a random split would test on copies of what was fitted."""
    training = [text for texts in others.values() for text in texts[::2]]
    errors = defaultdict(list)
    for project in sorted({example.project for example in examples}):
        numbers = fit([example for example in examples if example.project != project], training)
        for example in (example for example in examples if example.project == project):
            for name, error in size_errors(example, numbers[example.generation]).items():
                errors[name].append(error)
                errors[f"{name}, over 10k"] += [error] * (example.reported > 10_000)
    print("Request size against reported usage, each project left out in turn:")
    for name in sorted(errors):
        show(name, errors[name])
    print("The estimator against ctok (v1), on the half of the passages that was not fitted:")
    weights = fit(examples, training)["v1"].text
    for name, texts in others.items():
        show(name, [estimator.estimate(t, weights) / teacher(t, "v1") - 1 for t in texts[1::2] if t])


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
