"""Groups a molecule's atoms into beads."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import networkx as nx
import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

import structpred as sp
from structpred.files import find_files

ELEMENTS = ["C", "N", "O", "S", "P", "F", "Cl", "Br", "I"]
BOND_TYPES = [1.0, 1.5, 2.0, 3.0]


def read_molecule(path: Path) -> nx.Graph:
    try:
        data = json.loads(path.read_bytes())
        molecule = nx.Graph(smiles=data.get("smiles"))
        molecule.add_nodes_from((atom["id"], atom) for atom in data["nodes"])
        molecule.add_edges_from((bond["source"], bond["target"], bond) for bond in data["edges"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise sp.StructpredError(f"{path} is not a molecule: {error!r}") from None
    return nx.convert_node_labels_to_integers(molecule, ordering="sorted")


class Atoms(sp.Featurizer):
    def transform(self, items: Sequence[Path], device: Any = "auto") -> list[sp.Graph]:
        return [self.graph(read_molecule(Path(item))) for item in items]

    def graph(self, molecule: nx.Graph) -> sp.Graph:
        rings = nx.minimum_cycle_basis(molecule)
        atoms = [
            [molecule.nodes[atom].get("element") == element for element in ELEMENTS]
            + [molecule.degree[atom] == degree for degree in (1, 2, 3, 4)]
            + [sum(b.get("bondtype") == t for b in molecule[atom].values()) for t in BOND_TYPES]
            + [sum(atom in r and len(r) == size for r in rings) for size in (3, 4, 5, 6, 7)]
            + [np.log(len(molecule))]
            for atom in range(len(molecule))
        ]
        bonds = [
            [kind == t for t in BOND_TYPES] + [sum(u in r and v in r for r in rings)]
            for u, v, kind in molecule.edges(data="bondtype")
        ]
        return sp.Graph(atoms, list(molecule.edges), edge_features=bonds)


class MutualInformation(sp.Metric):
    def count(self, predictions: Sequence[sp.Tree], references: Sequence[Any]) -> dict[str, Any]:
        scores = map(adjusted_mutual_info_score, references, (tree.cut() for tree in predictions))
        return {"total": sum(scores), "molecules": len(predictions)}

    def figures(self, counts: dict[str, Any]) -> dict[str, float]:
        return {"ami": counts["total"] / counts["molecules"]}


class Molecules(sp.TreeModality[sp.TreeSettings]):
    presets: ClassVar = {
        "fast": {"featurizer": "atoms", "carry": 0, "threshold": 0.3, "epochs": 20}
    }
    formats: ClassVar = {"json": sp.Format(lambda tree: json.dumps(tree.cut().tolist()))}
    suffixes = (".json",)

    def read_examples(self, paths: Sequence[Path]) -> list[sp.Example]:
        examples = []
        for path in find_files(paths, self.suffixes):
            molecule = read_molecule(path)
            beads = [molecule.nodes[atom].get("cg", -1) for atom in range(len(molecule))]
            examples.append(sp.Example(path, beads, str(path), group=molecule.graph["smiles"]))
        return examples

    def correct_trees(self, example: sp.Example, item: sp.Input) -> sp.CorrectTrees:
        return sp.CorrectTrees.from_groups(example.reference)

    def metric(self) -> sp.Metric:
        return MutualInformation()
