"""Lessons: parsing, value resolution, exercises, validation and progress storage."""
