"""The model of FPAC: docs/fpac.md."""
