"""The runs of SHREC'20 MI3DOR (Li et al., Tables 3 and 4), with their scores from its Table 5."""

from typing import Literal, NamedTuple

from vnn_core.models.photo_config import Similarity

Task = Literal[21, 40]

METRICS = ("NN", "FT", "ST", "F", "DCG", "ANMRR", "AUC")
# The classes that the 40-class task adds to the 21-class one.
ADDED_CLASSES = (
    *("lamp", "pillow", "bowl", "desk", "ship", "stool", "train", "toilet", "sofa", "door"),
    *("tower", "telephone", "printer", "remote_control", "helmet", "microwave", "bag", "bench"),
    "cap",
)


class Run(NamedTuple):
    presets: tuple[str, ...]  # several make an ensemble
    similarity: Similarity
    top_classes: int | None
    published: tuple[float, ...]


_SORMI, _ALL = ("sormi",), ("vse", "vse-tuned", "vsq", "vsq-rings")
_CE: Similarity = "cross-entropy"
_NORM: Similarity = "normalised-dot"

RUNS: dict[Task, dict[str, Run]] = {
    21: {
        "SORMI_s01": Run(
            _SORMI, "cosine", 5, (0.7806, 0.9225, 0.9691, 0.1800, 0.9224, 0.0750, 0.8105)
        ),
        "SORMI_s02": Run(
            _SORMI, "dot", 5, (0.9311, 0.9122, 0.9610, 0.1858, 0.9228, 0.0811, 0.8158)
        ),
        "SORMI_s03": Run(
            _SORMI, _NORM, 5, (0.9336, 0.9126, 0.9610, 0.1857, 0.9233, 0.0807, 0.8163)
        ),
        "SORMI_s04": Run(
            _SORMI, "dot", 8, (0.9623, 0.9255, 0.9589, 0.1885, 0.9351, 0.0685, 0.8251)
        ),
        "SORMI_s05": Run(
            _SORMI, _NORM, 8, (0.9628, 0.9259, 0.9589, 0.1886, 0.9355, 0.0680, 0.8254)
        ),
    },
    40: {
        "SORMI_s01": Run(
            _SORMI, "dot", 8, (0.9140, 0.8925, 0.9608, 0.2087, 0.9062, 0.0990, 0.7647)
        ),
        "SORMI_s02": Run(
            _SORMI, _NORM, 8, (0.9524, 0.8681, 0.9475, 0.2100, 0.8912, 0.1204, 0.7572)
        ),
        "SORMI_s03": Run(
            _SORMI, "cosine", 8, (0.9526, 0.8667, 0.9459, 0.2101, 0.8905, 0.1216, 0.7565)
        ),
        "SORMI_s04": Run(
            _SORMI, "dot", 5, (0.9640, 0.8948, 0.9550, 0.2129, 0.9120, 0.0956, 0.7721)
        ),
        "SORMI_s05": Run(
            _SORMI, _NORM, 5, (0.9643, 0.8947, 0.9548, 0.2127, 0.9120, 0.0958, 0.7723)
        ),
        "VSE_s01": Run(
            ("vse",), _CE, None, (0.9670, 0.8551, 0.9361, 0.2121, 0.8812, 0.1310, 0.7460)
        ),
        "VSE_s02": Run(
            ("vse",), "dot", None, (0.9670, 0.8595, 0.9407, 0.2138, 0.8859, 0.1264, 0.7546)
        ),
        "VSE_s03": Run(
            ("vse-tuned",), _CE, None, (0.9670, 0.8829, 0.9557, 0.2099, 0.8993, 0.1073, 0.7639)
        ),
        "VSE_s04": Run(
            ("vse-tuned",), "dot", None, (0.9670, 0.8887, 0.9585, 0.2133, 0.9101, 0.1007, 0.7753)
        ),
        "VSQ_s05": Run(
            ("vsq",), _CE, None, (0.9670, 0.8671, 0.9416, 0.2060, 0.8833, 0.1230, 0.7372)
        ),
        "VSQ_s06": Run(
            ("vsq",), "dot", None, (0.9670, 0.8723, 0.9455, 0.2131, 0.8947, 0.1161, 0.7547)
        ),
        "VSQ_s07": Run(
            ("vsq-rings",), _CE, None, (0.9670, 0.8563, 0.9404, 0.2101, 0.8804, 0.1308, 0.7431)
        ),
        "VSQ_s08": Run(
            ("vsq-rings",), "dot", None, (0.9670, 0.8640, 0.9455, 0.2136, 0.8899, 0.1228, 0.7554)
        ),
        "Ensemble_s09": Run(
            _ALL, _CE, None, (0.9670, 0.8935, 0.9583, 0.2134, 0.9122, 0.0963, 0.7729)
        ),
        "Ensemble_s10": Run(
            _ALL, "dot", None, (0.9670, 0.8998, 0.9611, 0.2144, 0.9179, 0.0904, 0.7791)
        ),
    },
}
