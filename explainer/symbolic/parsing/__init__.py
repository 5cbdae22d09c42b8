"""Formula text to syntax trees: lexer, parser and syntax checks."""
