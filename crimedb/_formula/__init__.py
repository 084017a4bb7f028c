"""R-style formulas, from text to a design matrix.

formulaic does the algebra of terms and contrasts, but it would run any Python in a formula. So it
sees only placeholders, and `evaluation` computes the listed transforms itself.
"""
