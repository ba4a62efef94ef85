"""The Serve application's entry point: `serve run serve.app:application models=DIR`."""

from srtop.cluster.serve_app import application

__all__ = ["application"]
