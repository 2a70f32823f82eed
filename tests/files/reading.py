"""What a reader gives, as plain values."""


def content(reader):
    blocks = list(reader.blocks())
    assert all(block.endswith(b"\n") for block in blocks)
    return "".join(block.decode() for block in blocks)


def texts(reader):
    return [text for batch in reader.records() for text in batch.texts.to_pylist()]


def rows(reader):
    return [row for batch in reader.records() for row in batch.fields.to_pylist()]
