"""The three transition systems of the 2024 paper, by name."""

from typing import Literal

from srtop.transitions.bottom_up import BottomUp
from srtop.transitions.in_order import InOrder
from srtop.transitions.system import TransitionSystem
from srtop.transitions.top_down import TopDown

SystemName = Literal["in-order", "top-down", "bottom-up"]

SYSTEMS: dict[str, type[TransitionSystem]] = {
    InOrder.name: InOrder,
    TopDown.name: TopDown,
    BottomUp.name: BottomUp,
}
