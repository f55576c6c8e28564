"""What the manual shows, line by line, against tests/golden/surface.

A line may go only with an upgrade step in CHANGELOG.md. To add some, run this with
JOULEMARK_UPDATE_SURFACE=1, which never removes any.
"""

import ast
import contextlib
import importlib
import inspect
import json
import os
import pkgutil
import re

import torch

import joulemark
from fakes.curves import add_limited_gpu
from fakes.daemon import DAEMON, needs_no_real_gpu
from fakes.stages import made_up_profile
from harness import ROOT
from joulemark.torch import LayerProfiler
from servers import Server

MADE_ONLY_BY_US = ("Report", ".Window", ".RegionResult")
MANUAL = " ".join(
    path.read_text()
    for pattern in ("README.md", "docs/**/*.md", "examples/*.*")
    for path in ROOT.glob(pattern)
)
WORDS = set(re.findall(r"\w+", MANUAL) + re.findall(r"(?<![\w-])--?\w[\w-]*", MANUAL))


def subject_of(line):
    """The flag, parameter, function, member or key that a line is about."""
    for pattern in (r" (--?\w[\w-]*)$", r"\(\w+: \**(\w+)", r"(\w+)\(", r"(\w+)(?: = .*|\W*)$"):
        if found := re.search(pattern, line):
            return found[1]


def check(name, found):
    path = ROOT / "tests/golden/surface" / f"{name}.txt"
    shown = {line for line in found if subject_of(line) in WORDS}
    promised = set(path.read_text().splitlines())
    if os.environ.get("JOULEMARK_UPDATE_SURFACE"):
        promised |= shown
        path.write_text("".join(f"{line}\n" for line in sorted(promised)))
    assert not promised - shown, "these are promised, and gone from the product or the manual"
    assert not shown - promised, "the manual shows these, so they are to be promised"


def options_in(help_text):
    pairs = re.findall(r"^  (?:(-\w),|   ) (--[\w-]+)", help_text, re.MULTILINE)
    return [option for pair in pairs for option in pair if option]


def test_commands_and_flags(machine):
    commands = re.findall(r"^  (\w+)  ", machine.call("--help").stdout, re.MULTILINE)
    helps = {f"joulemark {name}": machine.call(name, "--help").stdout for name in commands}
    helps["joulemarkd"] = machine.call("--help", program=DAEMON).stdout
    check(
        "flags", [f"{name} {entry}" for name, text in helps.items() for entry in options_in(text)]
    )


def parameters_of(function):
    """Each has a line, with its position if it has one, so that new ones change no other."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return
    for position, entry in enumerate(entry for entry in parameters if entry.name != "self"):
        place = "keyword" if entry.kind == entry.KEYWORD_ONLY else position
        yield f"({place}: {entry.replace(annotation=entry.empty)})"


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("joulemark")


def attributes_of(made):
    """Those that its instances are given."""
    with contextlib.suppress(OSError, TypeError):
        for node in ast.walk(ast.parse(inspect.getsource(made))):
            stored = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if stored and ast.unparse(node.value) == "self":
                yield node.attr


def described(name, thing, seen):
    yield name
    if callable(thing) and not name.endswith(MADE_ONLY_BY_US):
        yield from (name + entry for entry in parameters_of(thing))
    if not inspect.isclass(thing) or thing in seen:
        return
    seen.add(thing)
    members = {}
    for base in filter(is_ours, reversed(thing.__mro__)):
        members |= dict.fromkeys([*inspect.get_annotations(base), *attributes_of(base)]) | dict(
            vars(base)
        )
    for member, value in members.items():
        if not member.startswith("_"):
            yield from described(f"{name}.{member}", value, seen)


def test_python():
    found, seen = [], set()
    modules = [
        entry.name
        for entry in pkgutil.walk_packages(joulemark.__path__, "joulemark.")
        if "._" not in entry.name
    ]
    for module in map(importlib.import_module, ["joulemark", *sorted(modules)]):
        for name in module.__all__:
            found += described(f"{module.__name__}.{name}", getattr(module, name), seen)
    check("python", found)


def test_columns_of_layers():
    model = torch.nn.Linear(1, 1)
    with LayerProfiler(model, devices="cpu") as profiler:
        model(torch.zeros(1))
    found = [
        f"{by} {column}"
        for by in ("module", "pass")
        for column in profiler.to_pandas(by).columns
        if "." not in column  # Those are named for devices.
    ]
    check("layers", found)


def declarations_in(source):
    for hidden in (
        r"//.*|/\*(.|\n)*?\*/|^#.*|__attribute__\S+|\[\[nodiscard]]|public:|^extern.*",
        r"^ private:\n(.|\n)*?(?=^};)",
        r"^(class|struct) (LiveWindow|MeterImpl|Analysis|\w+Unit);",
    ):
        source = re.sub(hidden, "", source, flags=re.MULTILINE)
    # Of a function, neither its body nor what it initializes.
    source = re.sub(
        r"\)( const)?(\s+: [^{]*)? {(}|.*; }|\n(.|\n)*?\n  })$", r")\1;", source, flags=re.MULTILINE
    )
    owner = ""
    for statement in re.split(r"(?<=[;{}])\s*\n", source):
        statement = " ".join(statement.split())
        if named := re.search(r"(?:struct|class) (\w+)[^;(>]*{$", statement):
            owner = named[1]
        private = re.search(r"detail::(LiveWindow|MeterImpl|Analysis)", statement)
        if statement and not private and not statement.startswith(("}", "namespace")):
            yield f"{owner}: {statement}".removeprefix(": ")
        if statement.endswith("};") and statement.count("}") > statement.count("{"):
            owner = ""


def test_c_and_cpp():
    headers = (ROOT / "include/joulemark").iterdir()
    check("headers", [line for path in headers for line in declarations_in(path.read_text())])


def test_routes(machine):
    spec = Server(machine).ok("/openapi.json")
    routes = [
        f"{method.upper()} {path} {entry}".strip()
        for path, methods in spec["paths"].items()
        for method, route in methods.items()
        for entry in ["", *(parameter["name"] for parameter in route.get("parameters", []))]
    ]
    schemas = spec["components"]["schemas"].items()
    check(
        "routes",
        routes
        + [f"{name}.{key}" for name, entry in schemas for key in entry.get("properties", [])],
    )


def keys_in(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys_in(item, f"{path}[]")
    # A bench holds whole results, and these others are keyed by users' entry words.
    elif isinstance(value, dict) and not re.search(
        r"\.(result|labels|parameters|models|states|work|joules_per_unit|regions\[]\.devices)$",
        path,
    ):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys_in(item, f"{path}.{key}")


@needs_no_real_gpu
def test_json_keys_and_csv_columns(machine):
    add_limited_gpu(machine)
    machine.write("profile.csv", made_up_profile([0.04, 0.05]))
    marked = "joulemark mark begin step; sleep 0.3; joulemark mark end step --work a=1"
    rates = ["--carbon-intensity=1", "--price=1"]
    outputs = {
        "result": ["run", "--json=-", "-o", "out", *rates, "sh", "-c", marked],
        "bench": ["bench", "--json=-", "-r2", "--idle-watts=1", "--settle-timeout=0", ":", "true"],
        "served": ["report", "--json=-", ROOT / "tests/golden/v2-requests"],
        "diff": ["diff", "--json=-", "out", "out"],
        "tune": ["tune", "--json=-", "true"],
        "doctor": ["doctor", "--json=-", "--sensors=nvml"],
        "plan": ["plan", "--json=-", "profile.csv", "--microbatches=2", "--blocking-watts=1"],
    }
    found = [
        key
        for name, words in outputs.items()
        for key in keys_in(json.loads(machine.call(*words).stdout), name)
    ]
    for by in ([], ["--by=device"], ["--by=region"], ["--by=request"]):
        header = machine.call("report", "out", "--format=csv", *by).stdout.splitlines()[0]
        found += [f"csv{''.join(by)} {column}" for column in header.split(",")]
    ignored = r"tune\.(?!power_limit)|served\.(?!serving|requests)"
    found = [key for key in found if not re.match(ignored, key)]
    # Whether there is any warning is up to chance.
    check("keys", [key for key in found if not re.search(r"(?<!^result)\.warnings\[", key)])
