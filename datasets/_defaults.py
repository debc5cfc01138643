"""Settings that several graphs share."""

from collections.abc import Mapping

from fedbench import Dataset


class Imbalanced(Dataset):
    """Its classes differ so much in size that accuracy would flatter a collapsed model."""

    def defaults(self, protocol: str) -> Mapping[str, object]:
        return {"metric": "macro_f1"} if protocol != "personalized" else {}
