"""What import-linter cannot see."""

import inspect
import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import glove_spark

PACKAGE = Path(glove_spark.__file__).parent


def test_only_the_spark_package_knows_sparks_private_handles_and_versions():
    private = re.compile(
        r"\._(jvm|jsc|jrdd|jsparkSession|gateway|temp_dir)|(spark|context)\.version\b"
    )
    users = {file.parent.name for file in PACKAGE.rglob("*.py") if private.search(file.read_text())}
    assert users == {"spark"}


def test_the_reference_has_every_public_name_and_parameter():
    page = (PACKAGE.parent / "docs/python.md").read_text()
    documented = set(
        re.findall(r"\w+", " ".join(re.findall(r"^(?:#+ |\| `).*?(?: \||$)", page, re.M)))
    )
    for name in glove_spark.__all__:
        public = getattr(glove_spark, name)
        parameters = inspect.signature(public).parameters if inspect.isfunction(public) else []
        if is_dataclass(public) and name not in ("Counts", "Model"):
            parameters = [field.name for field in fields(public)]
        assert {name, *parameters} <= documented
