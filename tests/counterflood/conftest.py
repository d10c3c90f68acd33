from elements.conftest import engine, in_temporary_directory  # noqa: F401
