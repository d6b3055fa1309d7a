"""Flags that come from the declarations in `settings`."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import fields
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from glove_spark.settings import Settings, choices, flag, is_repeatable, value_type

Command = TypeVar("Command", bound=click.Command)
Kind = TypeVar("Kind", bound=Settings)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_options(options: Iterable[click.Option]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        command.params.extend(options)
        return command

    return add


def setting_options(*kinds: type[Settings], only: Collection[str] = ()) -> list[click.Option]:
    """Make a flag for each setting, or for those that `only` names."""
    settings = {setting.name: setting for kind in kinds for setting in fields(kind)}
    return [
        click.Option(
            [flag(setting)],
            type=click.Choice(choices(setting)) if choices(setting) else value_type(setting),
            default=setting.default,
            is_flag=value_type(setting) is bool or None,
            multiple=is_repeatable(setting),
            show_default=True,
            help=setting.metadata["help"],
        )
        for name, setting in sorted(settings.items(), key=lambda item: item[0] == "seed")
        if name in (only or settings)
    ]


def settings_from(kind: type[Kind], flags: dict[str, Any]) -> Kind:
    return kind(**{one.name: flags[one.name] for one in fields(kind) if one.name in flags})


def is_given(name: str) -> bool:
    """Say whether the user typed a flag, even with its default value."""
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT
