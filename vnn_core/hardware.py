"""The device that a worker computes on. It goes by what torch sees, not by what it was promised."""


def usable_device(given_gpu: bool) -> str:
    if not given_gpu:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def device_name(given_gpu: bool) -> str:
    """For people: the GPU's model, or why there is none."""
    if usable_device(given_gpu) == "cpu":
        return "CPU (Ray gave a GPU that torch cannot use)" if given_gpu else "CPU"
    import torch

    return str(torch.cuda.get_device_name())
