"""YAML as people expect it: `1e-5` is a number, `no` and `1:30` are text, and a key may not repeat."""

import re
from pathlib import Path
from typing import Any

import yaml

from nemo_opsa.errors import InputError

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 200_000

_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"duplicate key '{key.value}'", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        """A no-break space after a key, as web pages give, would turn `key: value` into text."""
        text = str(super().construct_scalar(node))
        if isinstance(node, yaml.ScalarNode) and node.style is None and re.match(r"\w+:\xa0", text):
            raise yaml.MarkedYAMLError(None, None, "a no-break space follows the colon", node.start_mark)
        return text


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in _SCALARS.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _check_size(root, origin)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{origin}{line}: {error.problem}. Correct the YAML.") from error
    except RecursionError as error:
        raise InputError(f"{origin}: values are nested more than {MAX_DEPTH} deep.") from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{origin} is not YAML in UTF-8 or UTF-16: {error}") from error


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 2**20} MiB, the limit for a YAML file.")
    return parse_yaml(content, str(path))


def dump_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


class _Dumper(yaml.SafeDumper):
    """Also quotes the text that only our loader would read as a number."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Only double quotes keep every kind of line break as it is."""
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(rf"(?:{_SCALARS['float']})\Z"), None)


def _check_size(root: yaml.Node, origin: str) -> None:
    """Counts values with aliases expanded, since a short file can stand for an endless one."""
    pending = [(root, 0)]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise RecursionError
        if isinstance(node, yaml.MappingNode):
            pending.extend((child, depth + 1) for item in node.value for child in item)
        elif isinstance(node, yaml.SequenceNode):
            pending.extend((child, depth + 1) for child in node.value)
    raise InputError(f"{origin} holds more than {MAX_VALUES:,} values, the limit for a YAML file.")
