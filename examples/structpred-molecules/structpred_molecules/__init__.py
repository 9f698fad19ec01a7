import structpred as sp


@sp.hookimpl
def structpred_modalities() -> dict[str, str]:
    return {"molecules": "structpred_molecules.beads:Molecules"}


@sp.hookimpl
def structpred_featurizers() -> dict[str, str]:
    return {"atoms": "structpred_molecules.beads:Atoms"}
