"""Looks for a secret where none should be."""


def files_holding(secret, *folders):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    assert files
    return [file.name for file in files if secret.encode() in file.read_bytes()]
