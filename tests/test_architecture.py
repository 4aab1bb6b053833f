import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FORBIDDEN = {
    "models/pinnpoint": {"pinnpoint_training", "pinnpoint_service", "fastapi", "starlette", "sqlalchemy"},
    "training/pinnpoint_training": {"pinnpoint_service", "fastapi", "starlette", "sqlalchemy"},
    "service/pinnpoint_service": {"pinnpoint_training"},
}


FOLDERS = {
    "models/pinnpoint": "equations requests engines codegen store formats commands pretrained",
    "training/pinnpoint_training": "recipes methods validation reproductions commands",
    "service/pinnpoint_service": "api protocols explorer admission observability runtime",
}


def nodes(package):
    for file in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            yield file, node


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_go_one_way_and_nothing_is_unpickled(package):
    forbidden = FORBIDDEN[package] | {"pickle", "benchmarks", "tests"}
    for file, node in nodes(package):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (
                [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            )
            assert not {name.partition(".")[0] for name in names} & forbidden, file


@pytest.mark.parametrize("package", FOLDERS)
def test_a_package_is_its_folders_and_a_few_loose_modules(package):
    assert all((ROOT / package / folder).is_dir() for folder in FOLDERS[package].split())
    loose = [file.name for file in (ROOT / package).glob("[!_]*.py")]
    assert len(loose) <= 6, loose


@pytest.mark.parametrize("package", FOLDERS)
def test_no_modules_import_each_other_in_a_circle(package):
    """Imports inside functions count too."""
    files = {
        ".".join(file.relative_to((ROOT / package).parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): file
        for file in (ROOT / package).rglob("*.py")
    }
    imports = {file: set() for file in files.values()}
    for file, node in nodes(package):
        if isinstance(node, ast.Import):
            imports[file] |= {files.get(alias.name) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imports[file] |= {
                files.get(f"{node.module}.{x.name}", files.get(node.module)) for x in node.names
            }
    assert sum(len(found - {None}) for found in imports.values()) > len(files)
    graphlib.TopologicalSorter(imports).prepare()


@pytest.mark.parametrize("package", FORBIDDEN)
def test_no_branch_names_a_system(package):
    for file, node in nodes(package):
        if isinstance(node, ast.Compare):
            texts = {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)}
            assert not texts & {"pendulum", "oscillators"}, file


def test_prediction_on_the_tuned_path_needs_neither_pytorch_nor_a_solver():
    script = """import sys, pinnpoint
pinnpoint.load("pendulum", device="cpu").predict(gradient="L")
print(sorted({"torch", "scipy.integrate", "fastapi"} & set(sys.modules)))"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        == "[]\n"
    )


@pytest.mark.parametrize("name", ["pendulum", "pendulum-length"])
def test_first_timings_hold_no_import_or_compilation(name):
    # The clock counts modules and compilations, so each timing is how many happened within it.
    script = f"""import sys, time, pinnpoint
from pinnpoint.codegen.compiler import Kernel
compiled, build = [], Kernel.__init__
Kernel.__init__ = lambda *arguments: compiled.append(build(*arguments))
time.perf_counter = lambda: len(sys.modules) + len(compiled)
model = pinnpoint.load("{name}", device="cpu")
print(model.predict().timings_ms, model.predict(gradient="L", verify=True).timings_ms)"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout == "{'surrogate': 0.0} {'surrogate': 0.0, 'odeint': 0.0}\n"


@pytest.mark.parametrize(
    ("arguments", "spared"),
    [
        ("--help", {"numpy", "pydantic"}),
        ("predict pendulum --input -", {"bs4", "rich", "scipy", "sympy", "torch"}),
    ],
)
def test_a_command_imports_only_what_it_uses(arguments, spared):
    command = [sys.executable, "-X", "importtime", "-m", "pinnpoint", *arguments.split()]
    run = subprocess.run(command, input="L\n1\n", capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & spared
