"""The source is laid out as docs/architecture.md says."""

import ast
import re
from collections import Counter

from tests.support.builders import ROOT

PACKAGE = ROOT / "ctxview"


def test_every_path_in_the_architecture_page_exists():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    paths = re.findall(r"`([\w/]+/(?:\w+\.\w+)?)`", page)
    assert len(paths) > 20
    assert [path for path in paths if not ((PACKAGE / path).exists() or (ROOT / path).exists())] == []


def test_each_folder_of_tests_mirrors_a_package():
    folders = {path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/**/test_*.py")}
    assert [folder for folder in folders if not (PACKAGE / folder / "__init__.py").exists()] == []


def test_a_public_type_name_has_one_meaning():
    names = Counter()
    for path in PACKAGE.rglob("*.py"):
        for node in ast.parse(path.read_text("utf-8")).body:
            targets = node.targets if isinstance(node, ast.Assign) else []
            names.update([node.name] if isinstance(node, ast.ClassDef) else map(ast.unparse, targets))
    assert [name for name, times in names.items() if times > 1 and re.match("[A-Z][a-z]", name)] == []
