"""Version 1 of `tokenizers` saves a format that 0.23, which `transformers` needs, cannot read."""

from typing import Any

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}


def in_first_format(definition: dict[str, Any]) -> dict[str, Any]:
    """The same tokenizer, in the format that both versions read.

    The second format has moved two things out of the pre-tokenizer: what is done to spaces before
    the text is split, and the spelling of bytes after it.
    """
    if definition["version"] == "1.0":
        return definition
    parts = ("added_tokens", "normalizer", "pre_tokenizer", "decoder")
    result = {part: _plain(definition[part]) for part in parts}
    model, steps = dict(definition["model"]), [result["pre_tokenizer"]]
    spaces = definition.get("piece_normalizer") or {"type": None}
    if spaces["type"] == "Metaspace":
        marks = {"replacement": spaces["replacement"], "prepend_scheme": spaces["prepend"]}
        steps.insert(0, {"type": "Metaspace", "split": False, **marks})
        if spaces["whitespace_match"] == "any_unicode":
            steps.insert(0, {"type": "WhitespaceSplit"})
    if spaces["type"] == "PrefixSpace":
        space = {"replacement": " ", "prepend_scheme": "always"}
        steps.insert(0, {"type": "Metaspace", "split": False, **space})
    if model.pop("byte_level", False):
        steps.append(_BYTE_LEVEL | {"use_regex": False})
    sequence = {"type": "Sequence", "pretokenizers": list(filter(None, steps))}
    return result | {"version": "1.0", "model": model, "pre_tokenizer": sequence}


def _plain(part: Any) -> Any:
    """With each pattern as a string, and with the defaults that the second format leaves out."""
    if isinstance(part, list):
        return list(map(_plain, part))
    if not isinstance(part, dict):
        return part
    if isinstance(part.get("Regex"), dict):
        return {"Regex": part["Regex"]["pattern"]}
    defaults = {"behavior": "Isolated", "invert": False} if part.get("type") == "Split" else {}
    return defaults | {name: _plain(value) for name, value in part.items()}
