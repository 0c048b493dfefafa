"""Small results and annotations for the report's tests: {video: [(start, end, label[, score[, event]])]}."""

TRUTH = {"one": [(0, 10, "wave"), (20, 30, "jump"), (40, 50, "wave")], "two": [(10, 20, "jump")]}
FOUND = {
    "one": [
        (0, 10, "wave", 0.9),
        (1, 10, "wave", 0.6),  # duplicate
        (20, 30, "wave", 0.5),  # wrong class
        (40, 44, "wave", 0.4),  # badly placed at tIoU 0.5, correct at 0.4
        (70, 80, "jump", 0.3),  # background
    ],
    "two": [(10, 20, "jump", 0.8)],
}
# The first candidate is no event, though it scores best and would take the action from the second.
MARKED = {
    "one": [(0, 10, "wave", 0.9, False), (1, 10, "wave", 0.6, True), (70, 80, "jump", 0.3, True)],
    "two": [(10, 20, "jump", 0.2, False)],
}
TO = " \N{EN DASH} "
