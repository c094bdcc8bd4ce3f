"""The ``fastgd`` command."""
