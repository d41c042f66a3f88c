import ast
from importlib.resources import files

import rmtfast
from rmtfast import _core


def test_every_public_name_exists():
    assert [name for name in rmtfast.__all__ if not hasattr(rmtfast, name)] == []


def test_the_stub_names_all_of_the_extension():
    assert (files("rmtfast") / "py.typed").is_file()

    def declared(body):
        return {getattr(node, "name", None) or node.target.id: node for node in body if named(node)}

    def named(node):
        return isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AnnAssign)

    def public(names):
        return {name for name in names if not name.startswith("_")}

    stub = declared(ast.parse((files("rmtfast") / "_core.pyi").read_text("utf-8")).body)
    assert public(stub) == public(vars(_core)), "run `make stub`"
    for name, node in stub.items():
        if isinstance(node, ast.ClassDef):
            assert public(declared(node.body)) == public(vars(getattr(_core, name))), name
