from bsp.kernels.types import Floats

def products(x: Floats, y: Floats, z: Floats) -> tuple[float, float]: ...
def gram(x: Floats, r: Floats, p: Floats, q: Floats, a: Floats) -> list[float]: ...
def best_blend(products: list[float], value: float) -> tuple[float, list[float], list[float]]: ...
def blend(
    x: Floats, y: Floats, z: Floats, *, a: float, b: float, c: float
) -> tuple[float, float]: ...
def rotate(
    x: Floats,
    r: Floats,
    p: Floats,
    q: Floats,
    image: Floats,
    *,
    to_x: list[float],
    to_p: list[float],
    value: float,
    rise: float,
) -> tuple[float, float]: ...
