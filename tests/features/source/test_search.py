"""The line of the user's project for a finding. In each project, HERE marks the line that is right."""

import json
from pathlib import Path

import pytest

from ctxview.engine.analysis import Analysis
from ctxview.features.check.runner import check
from ctxview.ingest.loader import load
from ctxview.util.source_files import Project
from tests.support.builders import LONG, chat, mark, request, tool, user, write

TIMES = ("2026-11-03 09:14:02", "2026-11-03 09:14:07")
IDS = ("3f2a9c1e-77aa-4bbb-8ccc-0123456789ab", "91d0b7e4-1234-4abc-9def-ba9876543210")
NAMES = ["lend_saw", "find_drill", "renew_loan", "pay_fine"]


def sources(files, *bodies):
    """Returns what was found for each rule, and the line that is marked."""
    marked = None
    for name, text in files.items():
        path = Path("project", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("HERE", ""), "utf-8")
        if "HERE" in text:
            marked = f"{path.as_posix()}:{text[: text.index('HERE')].count(chr(10)) + 1}"
    Path("project").mkdir(exist_ok=True)
    analysis = Analysis.of(load([write(*bodies)]), None, "estimate", project=Project(Path("project")))
    found = {each.rule.id: each.source and str(each.source) for each in check(analysis).findings}
    return found, marked


def turns(*systems):
    return [request(*chat(n), system=[mark(f"{text}\n{LONG}")]) for n, text in enumerate(systems, 1)]


def assert_found(files, rule, *bodies):
    found, marked = sources(files, *bodies)
    assert found[rule] == marked


@pytest.mark.parametrize(
    ("prompt", "name", "code"),
    [
        (
            "You lend tools.\nUhrzeit: {}",
            "a.py",
            's = f"""You lend tools.\nUhrzeit: {now():%X}HERE\n{RULES}"""',
        ),
        ("Time: {}", "a.py", 'parts = []\nparts.append(f"Time: {now}")HERE\n'),
        ("Time: {}", "a.py", 'x = 1\nblock = {"type": "text", "text": f"Time: {now}\\n{RULES}"}HERE'),
        (
            "You lend tools.\nTime: {}",
            "a.py",
            '\ns = "You lend tools.\\nTime: {}\\n{}".format(now, RULES)HERE',
        ),
        ("Shop North, clock {}", "a.py", '\ns = f"Shop {name}, clock {now}\\n"HERE'),
        ("It is {} here.", "a.py", '\ns = "It is %s here.\\n" % nowHERE'),
        ("It is {} here.", "a.py", '\ns = "It is " + str(now) + " here.\\n" + RULESHERE'),
        ("It is now {}", "a.py", 's = (\n    "It is now "\n    + now.isoformat()HERE\n)'),
        ("{} is the time.", "a.py", '\ns = str(now) + " is the time.\\n"HERE'),
        ("Clock: {}", "a.py", '\ns = now.strftime("Clock: %Y-%m-%d %H:%M:%S")HERE'),
        ("Shop: Oak. Time: {}.", "a.py", 's = (\n    f"Shop: {shop}. "\n    f"Time: {now}."HERE\n)'),
        ("Today's time is {}", "a.py", "\ns = f'Today\\'s time is {now}'HERE"),
        ("# Time: {}", "a.py", 's = f"""\n# Time: {now}HERE\n"""'),
        ("<time>\n{}\n</time>", "p.j2", "{% if x %}\n<time>\n{{ now }}HERE\n</time>\n{% endif %}"),
        ("Be kind.\nAs of {}, we are open.", "p.md", "Be kind.\nAs of __NOW__, we are open.HERE\n"),
        ("Heure locale : {}", "p.yaml", "prompt: |\n  Heure locale : $nowHERE\n  $rules\n"),
        ("현재 시각은 {}입니다.", "a.py", '\ns = f"현재 시각은 {now}입니다."HERE'),
        ("你是助手。现在是{}。", "a.py", '\ns = f"你是助手。现在是{now}。"HERE'),
        ("Now: {} UTC", "a.ts", '\nconst s = `Now: ${fmt(new Date(), { zone: "UTC" })} UTC`;HERE'),
        ("Now it is {}", "a.go", 'package main\nvar s = fmt.Sprintf("Now it is %v\\n%s", t, rules)HERE'),
        ("Now it is {}", "a.rb", '\ns = "Now it is #{Time.now}"HERE'),
        ("Now it is {}", "A.java", '\nsb.append("Now it is ").append(now);HERE'),
        ("Now it is {}", "a.php", "\n$s = 'Now it is ' . date('c');HERE"),
        ("Now it is {}", "a.sh", '\nS="Now it is $(date)"HERE'),
        ('{{"shop": "Oak", "sent": "{}"}}', "a.py", 'facts = {\n  "shop": "Oak",\n  "sent": stamp(),HERE\n}'),
        ("{}", "a.py", 'log.info(datetime.now())\ns = "\\n".join([str(datetime.now()), RULES])HERE'),
    ],
)
def test_a_placeholder_is_found_in_any_language(prompt, name, code):
    assert_found({name: code}, "volatile-value", *turns(*map(prompt.format, TIMES)))


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": 'log.info(f"Current time: {t}")\n# f"Current time: {t}"\nf"Current time: {now}"HERE'},
        {"a.py": 'took = f"Elapsed time: {t}"\nx = f"time: {t}"\ns = f"Current time: {now}"HERE'},
        {"a.py": '\ns = f"Current time: {now}"HERE', "README.md": "Current time: {now}"},
        {"a.py": '\ns = f"Current time: {now}"HERE', "tests/test_a.py": 's = f"Current time: {NOW}"'},
        {
            "a.py": '\ns = f"Current time: {now}"HERE',
            "old/a.py": 'f"Current time: {now}"',
            ".gitignore": "old/",
        },
        {
            "a.py": 'f"Current time: {now}"HERE',
            "b/c.py": 'f"Current time: {now}"',
            "b/.gitignore": "*.py\n!\n",
        },
        {"b/c.py": 'f"Current time: {now}"HERE', ".gitignore": "*.py", "b/.gitignore": "!c.py"},
        {"a.py": 'f"Current time: {now}"HERE', "env/pyvenv.cfg": "", "env/x.py": 'f"Current time: {now}"'},
        {"a.py": 'f"Current time: {now}"HERE', "node_modules/x/i.js": "`Current time: ${now}`"},
        {
            "a.txt": "You lend tools.\nCurrent time: {now}HERE",
            "b.txt": "You sell cakes.\nCurrent time: {now}",
        },
        # No line is sure in these.
        {"a.py": 'f"Current time: {now}"', "b.py": 'f"Current time: {now}"'},
        {"a.py": 'f"Elapsed time: {now}"\nx = "Current time: 2026-11-03 09:14:07"'},
        {"a.py": 'f"Current time: {now} in the cake shop"'},
        {"a.py": "one = datetime.now()\ntwo = datetime.now()"},
        {"prompt.txt": "Current time: {now}", ".gitignore": "prompt.txt"},
        {},
    ],
)
def test_a_copy_or_a_similar_line_is_never_given(files):
    assert_found(files, "volatile-value", *turns(*(f"You lend tools.\nCurrent time: {t}" for t in TIMES)))


def test_a_value_in_one_request_is_found_and_the_request_file_is_not_a_source():
    body = turns(f"Ünï\nRequest id: {IDS[0]}")[0]
    files = {"a.py": '\ns = f"Ünï\\nRequest id: {uuid4()}"HERE', "dump.json": json.dumps(body, indent=1)}
    assert_found(files, "volatile-value", body)


def test_a_value_in_a_tools_description_is_found():
    bodies = [
        request(*chat(n), tools=[tool("lend", f"Lends a tool. Trace {each}.")], system=[mark(LONG)])
        for n, each in enumerate(IDS, 1)
    ]
    assert_found({"a.py": '\nlend.__doc__ = f"Lends a tool. Trace {trace}."HERE'}, "volatile-value", *bodies)


@pytest.mark.parametrize(
    "code",
    [
        '\nON = {"lend_saw", "find_drill", "renew_loan", "pay_fine"}HERE',
        "from t import lend_saw, find_drill, renew_loan, pay_fine\nON = {HERE\n"
        + "".join(f"    {name},\n" for name in NAMES)
        + "}",
        "".join(f"def {name}():\n    pass\n" for name in NAMES) + f"tools = set([{', '.join(NAMES)}])HERE",
        "ALL = {\n" + "".join(f'  "{name}": f,\n' for name in NAMES) + f"}}\n\nON = frozenset({NAMES})HERE",
        # No line is sure in these.
        f'HELP = "Use {", ".join(NAMES)} to help."',
        f"A = {NAMES}\nB = {NAMES}",
        f"from t import {', '.join(NAMES)}",
    ],
)
def test_an_order_of_tools_is_found_where_they_are_listed(code):
    orders = enumerate((NAMES, NAMES[::-1]), 1)
    bodies = [request(*chat(n), tools=list(map(tool, names)), system=[mark(LONG)]) for n, names in orders]
    assert_found({"a.py": code}, "tool-order", *bodies)


@pytest.mark.parametrize(
    "listed",
    [
        lambda items: f"You work in {', '.join(items)}.",
        lambda items: "Cities: " + " ".join(items),
        lambda items: "\n".join(f"- You may visit {item} today" for item in items),
    ],
)
def test_an_order_in_a_text_is_found_where_the_items_are_listed(listed):
    cities = ["New York", "Oslo", "Lima", "Pune"]
    code = f'import os\nCITIES = {{{", ".join(map(repr, cities))}}}HERE\ns = f"You work in {{cities}}."'
    assert_found({"a.py": code}, "unstable-text", *turns(listed(cities), listed(cities[::-1])))


def test_a_clock_behind_a_reordered_list_gets_its_own_finding_and_line():
    systems = (f"- {a}\n- {b}\nTime: {t}" for a, b, t in [("saw", "axe", TIMES[0]), ("axe", "saw", TIMES[1])])
    found, _ = sources({"a.py": 'T = {"saw", "axe"}\ns = f"Time: {now}"'}, *turns(*systems))
    assert (found["unstable-text"], found["volatile-value"]) == ("project/a.py:1", "project/a.py:2")


def test_an_edit_is_found_at_the_text_that_was_added():
    code = 's = "You lend tools."\nif refund:\n    s += "\\nYou are now in refund mode."HERE'
    bodies = turns("You lend tools.", "You lend tools.\nYou are now in refund mode.")
    assert_found({"a.py": code}, "system-edited", *bodies)


def test_a_new_tool_and_a_new_model_are_found_by_name():
    first = request(*chat(1), tools=[tool("lend")], system=[mark(LONG)])
    second = request(*chat(2), tools=[tool("lend"), tool("refund")], system=[mark(LONG)])
    assert_found({"a.py": '# refund\ntools.append({"name": "refund"})HERE'}, "tools-changed", first, second)
    second = first | {"model": "claude-opus-4-1", "messages": chat(2)}
    assert_found({"a.py": '\nBIG = "claude-opus-4-1"HERE'}, "model-switched", first, second)


@pytest.mark.parametrize(
    "code",
    [
        'ask(f"Where is the saw, part {n}?")',
        "log.info(history[-2:])\nask(history[-2 * KEPT:])HERE",
        "\nmessages = messages.slice(-6);HERE",
        "show(history[-2:])\nask(history[-6:])",
    ],
)
def test_a_trimmed_history_is_found_where_it_is_cut_and_not_at_its_text(code):
    bodies = [request(*chat(3, said=f"Where is the saw, part {{}}? {LONG}"), system=[mark(LONG)])]
    bodies.append(bodies[0] | {"messages": chat(4, said=f"Where is the saw, part {{}}? {LONG}")[2:]})
    assert_found({"a.py": code}, "history-edited", *bodies)


@pytest.mark.parametrize(
    "code",
    [
        '\nrun({ system: RULES,\n  cache_control: { type: "ephemeral" } })HERE',
        'MARK = {"cache_control": {}}\nsystem = RULES\nask(system=system)HERE',
        "\nagent = Agent(MODEL)HERE",
        "from langchain.agents import create_agent\nreturn create_agent(model, middleware=[prompt])HERE",
        'agent = Agent(MODEL,\n  model_settings={"anthropic_cache_instructions": True})HERE',
        "ask(system=ONE)\nask(system=TWO)",
    ],
)
def test_a_missing_breakpoint_is_found_where_it_was_dropped_or_belongs(code):
    assert_found({"a.py": code}, "no-breakpoint", *(request(*chat(n, False), system=LONG) for n in (1, 2)))


def test_a_misplaced_breakpoint_is_found_where_its_constant_is_used():
    code = 'MARK = {"cache_control": {"type": "ephemeral"}}\n\nask([question | MARK])HERE'
    bodies = [request(user(LONG, mark(question))) for question in ("Is the saw in?", "Who has the axe?")]
    assert_found({"a.py": code}, "breakpoint-on-changing-block", *bodies)


def test_a_clock_before_a_document_in_the_question_is_found():
    bodies = (request(user(mark(f"Sent at {time}.\n{LONG}"))) for time in TIMES)
    assert_found({"a.py": '\nquestion = f"Sent at {now}.\\n{DOCUMENT}"HERE'}, "volatile-value", *bodies)
