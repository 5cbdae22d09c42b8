"""A small lesson file with one question of each kind."""

LESSON = """\
# Three points

A line through three points.

```problem three
table = "x,y\\n1,2\\n2,3\\n3,5"
scale = "none"
start = "zeros"
rate = 0.1
steps = 3
```

## Look

The cost starts at {cost@0}, and $theta1$ becomes {theta1@1, 2 digits}.

Show: fit

## Choose

### Which way do the points go?

- [ ] Down
  > Look again.
- [x] Up
  > They rise.
- [ ] Nowhere
- hint: Go from left to right.

## Work

### What is the slope?

- number: gradient.theta1@0
- if sum.theta1@0: That is the sum.
- then: Well worked.

## Derive

### Write the slope.

- formula: gradient.theta1
- if mean(x): That has no error in it.

## Foresee

Show: cost

### Will the cost fall?

- [x] Yes
- [ ] No
  > It fell.
- watch: walk cost

## Tune

Show: cost at step last

### Get the cost below 0.05.

- goal: cost@last < 0.05
- change: rate
- solution: 0.15
- if cost@last > cost@0: It grew to {cost@last, 2 digits}.

## Slide

Show: sliders

### Get the cost below 2.

- goal: cost@0 < 2

## End

Goodbye.
"""


def write_lesson(directory, *replacements, name="mine.md"):
    """Write LESSON into `directory` and return its path. `replacements` alternate old, new."""
    text = LESSON
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    (path := directory / name).write_text(text, encoding="utf-8")
    return path
