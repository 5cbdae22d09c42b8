"""Answer grading, mistake diagnosis, exercises and worksheets."""
