"""Exercises that lessons, practice and worksheets share, and a learner's attempt at one."""
