"""Write a sample of each stored format: `python -m tests.stored NAME`.

Run it when a format changes, and keep the older folders: the tests open every one.
"""

import pickle
import sys
from pathlib import Path

import hcl
from hcl.backends.vitis.project import folder


def write(place):
    place.mkdir()
    # Under a bare name, so that the samples' source lines hold no path of this machine.
    made = {}
    exec(compile((place.parent / "designs.py").read_text(), "designs.py", "exec"), made)
    things = {name: made[name]() for name in ("streamed", "imperative")}
    things["array"] = hcl.asarray(made["IMAGE"], made["SAMPLE"])
    (place / "objects.pickle").write_bytes(pickle.dumps(things))
    scheme = hcl.create_scheme([made["image"]()], made["blur"])
    scheme.quantize("soft", hcl.Fixed(9, 3, rounding="rnd", overflow="sat"))
    scheme.save(place / "scheme.yaml")
    (place / "board.yaml").write_text(
        (Path(hcl.__file__).parent / "backends/vitis/boards/u280.yaml").read_text()
    )
    folder.write(place / "project", {"kept.txt": "first\n", "edited.txt": "first\n"})


if __name__ == "__main__":
    write(Path(__file__).parent / sys.argv[1])
