"""The controller's Prometheus endpoint. docs/monitoring.md lists what it serves."""

from passgate.control.metrics.server import serving_metrics

__all__ = ["serving_metrics"]
