from vnn_core.search.arguments import NotFound

__all__ = ["NotFound"]
