"""The `%%energy` cell magic."""

from __future__ import annotations

import sys

from joulemark._measure.meter import Meter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def load_ipython_extension(shell: Any) -> None:
    """Register `%%energy`. IPython calls this for `%load_ext joulemark`."""

    def energy(line: str, cell: str) -> Any:
        """Measure a cell, and print its summary.

        %%energy [--devices LIST] [--interval TIME] [--unit J|Wh|kWh] [--to VARIABLE] [NAME]
        """
        import shlex

        from IPython.core.magic_arguments import MagicArgumentParser

        parser = MagicArgumentParser(prog="%%energy")  # type: ignore[no-untyped-call, unused-ignore]
        parser.add_argument("name", nargs="?", default="cell")
        parser.add_argument("--devices")
        parser.add_argument("--interval")
        parser.add_argument("--unit", default="J", choices=["J", "Wh", "kWh"])
        parser.add_argument("--to")
        options = parser.parse_args(shlex.split(line))
        meter = Meter(options.devices, options.interval)
        meter.start()
        try:
            with meter.measure(options.name):
                return _run(shell, cell)
        finally:
            meter.stop()
            report = meter.report()
            if options.to:
                shell.user_ns[options.to] = report
            print(report.to_text(options.unit), end="")

    shell.register_magic_function(energy, "cell")


def _run(shell: Any, cell: str) -> Any:
    """Run a cell as IPython would: errors propagate, and a last expression is the result."""
    import ast

    source = shell.transform_cell(cell)
    filename = shell.compile.cache(source)
    tree = shell.transform_ast(ast.parse(source, filename))
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(shell.compile(tree, filename, "exec"), shell.user_global_ns, shell.user_ns)
    if last is None:
        return None
    value = eval(
        shell.compile(ast.Expression(last.value), filename, "eval"),
        shell.user_global_ns,
        shell.user_ns,
    )
    return None if source.rstrip().endswith(";") else value


def load_if_running() -> None:
    ipython = sys.modules.get("IPython")
    if (shell := getattr(ipython, "get_ipython", lambda: None)()) is not None:
        load_ipython_extension(shell)
