"""A folder that builds a design for a board.

`plan` decides which flows reach the design's ports, `files` fills the templates, `vectors` holds
what the test bench checks, and `folder` writes it all without harm to what the user has changed.
"""

from hcl.backends.vitis.project.function import Project, Projects

__all__ = ["Project", "Projects"]
