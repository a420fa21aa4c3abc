"""Build data/networks/: five networks of the bnlearn repository from pgmpy, and the sprinkler.

Run it as `python data/build_networks.py`. The bundled files come from pgmpy 1.1.2.
"""

import gzip
from importlib.resources import files
from pathlib import Path

from bnapp.examples.network_files import EXAMPLE_NETWORKS

SPRINKLER = """\
network sprinkler {
}
variable Rain {
  type discrete [ 2 ] { false, true };
}
variable Sprinkler {
  type discrete [ 2 ] { false, true };
}
variable "Grass Wet" {
  type discrete [ 2 ] { false, true };
}
probability ( Rain ) {
  table 0.7, 0.3;
}
probability ( Sprinkler | Rain ) {
  (false) 0.45, 0.55;
  (true) 0.95, 0.05;
}
probability ( "Grass Wet" | Sprinkler, Rain ) {
  (false, false) 1.0, 0.0;
  (false, true) 0.05, 0.95;
  (true, false) 0.15, 0.85;
  (true, true) 0.03, 0.97;
}
"""


def read_network_source(name: str) -> bytes:
    if name == "sprinkler":
        return SPRINKLER.encode()
    compressed_file = files("pgmpy") / "utils" / "example_models" / f"{name}.bif.gz"
    return gzip.decompress(compressed_file.read_bytes())


if __name__ == "__main__":
    output_directory = Path(__file__).parent / "networks"
    output_directory.mkdir(exist_ok=True)
    for example in EXAMPLE_NETWORKS:
        (output_directory / f"{example}.bif").write_bytes(read_network_source(example))
