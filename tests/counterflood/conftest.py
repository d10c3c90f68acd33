from elements.conftest import in_temporary_directory  # noqa: F401
