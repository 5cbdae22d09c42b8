"""The screens of the application, one package for each."""
